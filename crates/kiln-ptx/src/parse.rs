//! Parses declarations and statements.

use crate::lex::{Kind, Lexer};
use crate::*;

impl Module {
    /// Parses a file.
    pub fn parse(ptx: &str) -> Result<Self, Error> {
        Lexer::new(ptx).module(true)
    }

    /// Parses only a file's declarations, which is quicker. Each body is empty, and so is each array's initialiser
    /// unless it gives the array's size.
    pub fn outline(ptx: &str) -> Result<Self, Error> {
        Lexer::new(ptx).module(false)
    }
}

impl Lexer<'_> {
    fn module(mut self, whole: bool) -> Result<Module, Error> {
        self.expect(".version")?;
        let version = self
            .peek
            .text
            .split_once('.')
            .and_then(|(major, minor)| major.parse().ok().zip(minor.parse().ok()));
        let mut module = Module {
            version: version.ok_or_else(|| self.expected("a version such as 8.0"))?,
            ..Module::default()
        };
        self.next();
        self.expect(".target")?;
        while module.target.is_empty() || self.eat(",") {
            module.target.push(self.name()?);
        }
        if self.eat(".address_size") {
            module.address_size = Some(self.count()?);
        }
        while self.peek.kind != Kind::End {
            self.item(whole, &mut module.items)?;
        }
        Ok(module)
    }

    fn item(&mut self, whole: bool, items: &mut Vec<Item>) -> Result<(), Error> {
        let start = self.peek.start;
        if self.eat(".file") {
            let (number, path) = (self.count()?, self.take(Kind::Text, "a path")?);
            items.push(Item::File(number, path[1..path.len() - 1].into()));
            // The file's time and size may follow.
            while self.eat(",") {
                self.count::<u64>()?;
            }
        } else if self.eat(".section") {
            self.next();
            items.push(Item::Verbatim(
                self.source[start..self.skip_group("{", "}")?].into(),
            ));
        } else if self.eat(".pragma") {
            let pragma = Directive {
                name: "pragma".into(),
                operands: self.operands_until(";", false)?,
            };
            items.push(Item::Verbatim(pragma.to_string()));
        } else if self.eat(".alias") {
            let alias = self.name()?;
            self.expect(",")?;
            items.push(Item::Alias(alias, self.name()?));
            self.expect(";")?;
        } else if !self.eat(";") {
            let linkage = self.linkage();
            if matches!(self.peek.text, ".entry" | ".func") {
                items.push(Item::Function(self.function(linkage, whole)?));
            } else {
                items.extend(
                    self.variables(linkage, whole)?
                        .into_iter()
                        .map(Item::Variable),
                );
            }
        }
        Ok(())
    }

    /// Passes over `open` and all up to its `close`, and gives the position after that.
    fn skip_group(&mut self, open: &str, close: &str) -> Result<usize, Error> {
        self.expect(open)?;
        let mut depth = 1usize;
        loop {
            if self.peek.kind == Kind::End {
                return Err(self.expected(&format!("`{close}`")));
            }
            let token = self.next();
            depth = depth + usize::from(token.text == open) - usize::from(token.text == close);
            if depth == 0 {
                return Ok(token.start + 1);
            }
        }
    }

    fn linkage(&mut self) -> Linkage {
        let all = [
            Linkage::Visible,
            Linkage::Extern,
            Linkage::Weak,
            Linkage::Common,
        ];
        all.into_iter()
            .find(|linkage| self.eat(linkage.prefix().trim_end()))
            .unwrap_or_default()
    }

    fn attribute(&mut self) -> Result<Option<String>, Error> {
        if !self.eat(".attribute") {
            return Ok(None);
        }
        let start = self.peek.start + 1;
        match &self.source[start..self.skip_group("(", ")")? - 1] {
            text if text.len() > 200 => Err(self.error("an attribute has over 200 characters")),
            text => Ok(Some(text.into())),
        }
    }

    fn space(&mut self) -> Option<Space> {
        let space = Space::named(self.peek.text.strip_prefix('.')?)?;
        self.next();
        Some(space)
    }

    fn alignment(&mut self) -> Result<u64, Error> {
        let line = self.peek.line;
        let align = Some(self.count::<u64>()?).filter(|align| align.is_power_of_two());
        align.ok_or_else(|| Error {
            line,
            message: "an alignment must be a power of two".into(),
        })
    }

    /// All of a declaration that comes before its name.
    fn variable_type(&mut self, linkage: Linkage) -> Result<Variable, Error> {
        let line = self.peek.line;
        let space = self.space().ok_or_else(|| self.expected("a declaration"))?;
        let mut variable = Variable {
            linkage,
            line,
            ..Variable::new(space, Type::B8, "")
        };
        let mut ty = None;
        while self.peek.kind == Kind::Directive {
            if let Some(attribute) = self.attribute()? {
                variable.attribute = Some(attribute);
            } else if self.eat(".align") {
                variable.align = Some(self.alignment()?);
            } else if self.eat(".ptr") {
                let space = self.space();
                variable.pointer = Some((
                    space,
                    self.eat(".align").then(|| self.alignment()).transpose()?,
                ));
            } else {
                match self.peek.text {
                    ".v2" => variable.lanes = 2,
                    ".v4" => variable.lanes = 4,
                    ".v8" => variable.lanes = 8,
                    name => {
                        ty = Some(Type::named(&name[1..]).ok_or_else(|| self.expected("a type"))?)
                    }
                }
                self.next();
            }
        }
        variable.ty = ty.ok_or_else(|| self.expected("a type"))?;
        Ok(variable)
    }

    fn declarator(&mut self, mut variable: Variable) -> Result<Variable, Error> {
        variable.name = self.name()?;
        if self.eat("<") {
            variable.range = Some(self.count()?);
            self.expect(">")?;
        }
        while self.eat("[") {
            variable
                .dimensions
                .push((self.peek.text != "]").then(|| self.count()).transpose()?);
            self.expect("]")?;
        }
        Ok(variable)
    }

    fn variables(&mut self, linkage: Linkage, whole: bool) -> Result<Vec<Variable>, Error> {
        let common = self.variable_type(linkage)?;
        let mut variables = Vec::new();
        while variables.is_empty() || self.eat(",") {
            let mut variable = self.declarator(common.clone())?;
            if self.eat("=") {
                let skip = !whole && self.peek.text == "{" && !variable.dimensions.contains(&None);
                let value = if skip {
                    self.skip_group("{", "}")
                        .map(|_| Operand::Vector(Vec::new()))
                } else {
                    self.operand()
                };
                variable.initializer = Some(value?);
            }
            variables.push(variable);
        }
        self.expect(";").map(|()| variables)
    }

    /// A list in parentheses, if one follows.
    fn parameters(&mut self) -> Result<Vec<Variable>, Error> {
        let mut parameters = Vec::new();
        if self.eat("(") {
            while !self.eat(")") {
                if !parameters.is_empty() && !self.eat(",") {
                    return Err(self.expected("`,` or `)`"));
                }
                let variable = self.variable_type(Linkage::Internal)?;
                parameters.push(self.declarator(variable)?);
            }
        }
        Ok(parameters)
    }

    /// From a function's results to its last directive.
    fn signature(&mut self) -> Result<Function, Error> {
        let mut function = Function {
            line: self.peek.line,
            attribute: self.attribute()?,
            ..Function::default()
        };
        function.results = self.parameters()?;
        function.name = self.name()?;
        function.parameters = self.parameters()?;
        // A declaration need not end in a semicolon, so the next one's first word is no directive of this one.
        let starts_item = |word: &str| {
            Space::named(word).is_some()
                || [
                    "visible", "extern", "weak", "common", "entry", "func", "file", "section",
                    "alias",
                ]
                .contains(&word)
        };
        while self.peek.kind == Kind::Directive && !starts_item(&self.peek.text[1..]) {
            let name = self.next().text[1..].to_owned();
            let mut operands = Vec::new();
            if name == "pragma" {
                operands = self.operands_until(";", false)?;
            } else if self.peek.kind == Kind::Number {
                while operands.is_empty() || self.eat(",") {
                    operands.push(Operand::Int(self.count::<u32>()?.into()));
                }
            }
            function.directives.push(Directive { name, operands });
        }
        Ok(function)
    }

    fn function(&mut self, linkage: Linkage, whole: bool) -> Result<Function, Error> {
        let is_kernel = self.next().text == ".entry";
        let mut function = Function {
            linkage,
            is_kernel,
            ..self.signature()?
        };
        if self.peek.text == "{" {
            function.body = Some(if whole {
                self.body()?
            } else {
                self.skip_group("{", "}").map(|_| Vec::new())?
            });
        } else if !self.eat(";") && self.peek.kind != Kind::Directive {
            return Err(self.expected("`{` or `;`"));
        }
        Ok(function)
    }

    fn body(&mut self) -> Result<Vec<Statement>, Error> {
        self.expect("{")?;
        let mut body = Vec::new();
        let mut depth = 0;
        loop {
            if self.eat("}") {
                if depth == 0 {
                    return Ok(body);
                }
                depth -= 1;
                body.push(Statement::Close);
            } else if self.eat("{") {
                depth += 1;
                if depth > MAX_NESTING {
                    return Err(self.error(format!("scopes nest more than {MAX_NESTING} deep")));
                }
                body.push(Statement::Open);
            } else if self.eat(".loc") {
                body.push(Statement::Loc(self.loc()?));
            } else if self.eat(".pragma") {
                body.push(Statement::Directive(Directive {
                    name: "pragma".into(),
                    operands: self.operands_until(";", false)?,
                }));
            } else if self.peek.kind == Kind::Directive {
                let linkage = self.linkage();
                body.extend(
                    self.variables(linkage, true)?
                        .into_iter()
                        .map(Statement::Variable),
                );
            } else if !self.eat(";") {
                body.push(self.instruction_or_label()?);
            }
        }
    }

    fn position(&mut self) -> Result<Position, Error> {
        Ok(Position {
            file: self.count()?,
            line: self.count()?,
            column: self.count()?,
        })
    }

    fn loc(&mut self) -> Result<Loc, Error> {
        let mut loc = Loc {
            position: self.position()?,
            inlined: None,
        };
        if self.eat(",") {
            self.expect("function_name")?;
            let name = if self.peek.kind == Kind::Directive {
                self.next().text.to_owned()
            } else {
                self.name()?
            };
            let name = if self.eat("+") {
                Operand::Offset(name, self.count()?)
            } else {
                Operand::Name(name)
            };
            self.expect(",")?;
            self.expect("inlined_at")?;
            loc.inlined = Some((name, self.position()?));
        }
        Ok(loc)
    }

    fn instruction_or_label(&mut self) -> Result<Statement, Error> {
        let line = self.peek.line;
        let guard = if self.eat("@") {
            Some(Guard {
                negated: self.eat("!"),
                predicate: self.name()?,
            })
        } else {
            None
        };
        let mut word = self.take(Kind::Word, "an instruction")?.to_owned();
        if guard.is_none() && self.eat(":") {
            return self.labelled(word);
        }
        while self.peek.kind == Kind::Directive {
            word += self.next().text;
        }
        let mut instruction = Instruction {
            guard,
            opcode: word,
            operands: Vec::new(),
            line,
        };
        instruction.operands = self.operands_until(";", instruction.name() == "call")?;
        Ok(Statement::Instruction(instruction))
    }

    fn labelled(&mut self, label: String) -> Result<Statement, Error> {
        if self.eat(".callprototype") {
            let prototype = Function {
                name: label,
                ..self.signature()?
            };
            self.expect(";")?;
            Ok(Statement::Prototype(Box::new(prototype)))
        } else if matches!(self.peek.text, ".branchtargets" | ".calltargets") {
            let name = self.next().text[1..].to_owned();
            Ok(Statement::Targets(
                label,
                Directive {
                    name,
                    operands: self.operands_until(";", false)?,
                },
            ))
        } else {
            Ok(Statement::Label(label))
        }
    }
}
