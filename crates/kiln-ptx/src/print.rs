//! Prints the tree as PTX that parses to the same tree.

use std::fmt::{Display, Formatter, Result};

use crate::*;

struct Commas<'a, T>(&'a [T]);

impl<T: Display> Display for Commas<'_, T> {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        for (index, item) in self.0.iter().enumerate() {
            write!(f, "{}{item}", if index == 0 { "" } else { ", " })?;
        }
        Ok(())
    }
}

impl Linkage {
    pub(crate) fn prefix(self) -> &'static str {
        match self {
            Self::Internal => "",
            Self::Visible => ".visible ",
            Self::Extern => ".extern ",
            Self::Weak => ".weak ",
            Self::Common => ".common ",
        }
    }
}

impl Display for Module {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        writeln!(
            f,
            ".version {}.{}\n.target {}",
            self.version.0,
            self.version.1,
            Commas(&self.target)
        )?;
        if let Some(bits) = self.address_size {
            writeln!(f, ".address_size {bits}")?;
        }
        self.items.iter().try_for_each(|item| writeln!(f, "{item}"))
    }
}

impl Display for Item {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        match self {
            Self::Variable(variable) => write!(f, "{variable};"),
            Self::Function(function) => write!(f, "\n{function}"),
            Self::File(number, path) => write!(f, ".file {number} \"{path}\""),
            Self::Alias(alias, function) => write!(f, ".alias {alias}, {function};"),
            Self::Verbatim(text) => f.write_str(text),
        }
    }
}

impl Display for Variable {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        write!(f, "{}.{}", self.linkage.prefix(), self.space.name())?;
        if let Some(attribute) = &self.attribute {
            write!(f, " .attribute({attribute})")?;
        }
        if let Some(align) = self.align {
            write!(f, " .align {align}")?;
        }
        if self.lanes != 1 {
            write!(f, " .v{}", self.lanes)?;
        }
        write!(f, " .{}", self.ty.name())?;
        if let Some((space, align)) = self.pointer {
            f.write_str(" .ptr")?;
            space
                .iter()
                .try_for_each(|space| write!(f, " .{}", space.name()))?;
            align
                .iter()
                .try_for_each(|align| write!(f, " .align {align}"))?;
        }
        write!(f, " {}", self.name)?;
        if let Some(range) = self.range {
            write!(f, "<{range}>")?;
        }
        for extent in &self.dimensions {
            write!(f, "[{}]", Commas(extent.as_slice()))?;
        }
        self.initializer
            .iter()
            .try_for_each(|value| write!(f, " = {value}"))
    }
}

impl Function {
    fn signature(&self, name: &str, f: &mut Formatter<'_>) -> Result {
        if let Some(attribute) = &self.attribute {
            write!(f, " .attribute({attribute})")?;
        }
        if !self.results.is_empty() {
            write!(f, " ({})", Commas(&self.results))?;
        }
        write!(f, " {name} ({})", Commas(&self.parameters))?;
        self.directives
            .iter()
            .try_for_each(|directive| write!(f, "\n{directive}"))
    }
}

impl Display for Function {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        write!(
            f,
            "{}{}",
            self.linkage.prefix(),
            if self.is_kernel { ".entry" } else { ".func" }
        )?;
        self.signature(&self.name, f)?;
        let Some(body) = &self.body else {
            return f.write_str(";");
        };
        f.write_str("\n{\n")?;
        for statement in body {
            let indent = if matches!(statement, Statement::Label(_)) {
                ""
            } else {
                "\t"
            };
            writeln!(f, "{indent}{statement}")?;
        }
        f.write_str("}")
    }
}

impl Display for Directive {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        let is_statement = ["pragma", "branchtargets", "calltargets"].contains(&&*self.name);
        write!(
            f,
            ".{} {}{}",
            self.name,
            Commas(&self.operands),
            if is_statement { ";" } else { "" }
        )
    }
}

impl Display for Position {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        write!(f, "{} {} {}", self.file, self.line, self.column)
    }
}

impl Display for Statement {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        match self {
            Self::Instruction(instruction) => write!(f, "{instruction}"),
            Self::Label(label) => write!(f, "{label}:"),
            Self::Variable(variable) => write!(f, "{variable};"),
            Self::Loc(Loc {
                position,
                inlined: None,
            }) => write!(f, ".loc {position}"),
            Self::Loc(Loc {
                position,
                inlined: Some((name, call)),
            }) => {
                write!(
                    f,
                    ".loc {position}, function_name {name}, inlined_at {call}"
                )
            }
            Self::Directive(directive) => write!(f, "{directive}"),
            Self::Targets(label, directive) => write!(f, "{label}: {directive}"),
            Self::Prototype(prototype) => {
                write!(f, "{}: .callprototype", prototype.name)?;
                prototype.signature("_", f)?;
                f.write_str(";")
            }
            Self::Open => f.write_str("{"),
            Self::Close => f.write_str("}"),
        }
    }
}

impl Display for Instruction {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        if let Some(guard) = &self.guard {
            write!(
                f,
                "@{}{} ",
                if guard.negated { "!" } else { "" },
                guard.predicate
            )?;
        }
        let space = if self.operands.is_empty() { "" } else { " " };
        write!(f, "{}{space}{};", self.opcode, Commas(&self.operands))
    }
}

impl Display for Operand {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        match self {
            Self::Name(name) => f.write_str(name),
            Self::Not(name) => write!(f, "!{name}"),
            Self::Negated(name) => write!(f, "-{name}"),
            Self::Offset(name, offset) => write!(f, "{name}+{offset}"),
            Self::Int(value) => write!(f, "{value}"),
            Self::F32(bits) => write!(f, "0f{bits:08X}"),
            Self::F64(bits) => write!(f, "0d{bits:016X}"),
            Self::Text(text) => write!(f, "\"{text}\""),
            Self::Address(Some(base), 0) => write!(f, "[{base}]"),
            Self::Address(Some(base), offset) => write!(f, "[{base}+{offset}]"),
            Self::Address(None, address) => write!(f, "[{address}]"),
            Self::Indexed(parts) => write!(f, "[{}]", Commas(parts)),
            Self::Vector(parts) => write!(f, "{{{}}}", Commas(parts)),
            Self::List(parts) => write!(f, "({})", Commas(parts)),
            Self::Pair(parts) => write!(f, "{}|{}", parts[0], parts[1]),
            Self::Generic(name, 0) => write!(f, "generic({name})"),
            Self::Generic(name, offset) => write!(f, "generic({name})+{offset}"),
            Self::Masked(mask, inner) => write!(f, "{mask:#X}({inner})"),
            Self::Field(name, value) => write!(f, "{name} = {value}"),
        }
    }
}
