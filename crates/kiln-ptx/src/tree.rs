//! The syntax tree. Each node's `Display` is its PTX.

/// A whole file.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Module {
    /// The major and minor number of `.version`.
    pub version: (u32, u32),
    /// The words of `.target`, such as `sm_80` and `debug`.
    pub target: Vec<String>,
    /// The bits of an address, if stated.
    pub address_size: Option<u32>,
    /// All that follows, in order.
    pub items: Vec<Item>,
}

/// What a file holds.
#[derive(Clone, Debug, PartialEq)]
pub enum Item {
    /// A variable.
    Variable(Variable),
    /// A kernel or function, or a declaration of one.
    Function(Function),
    /// `.file`: the number by which a [`Position`] names a source file, and its path as written between the quotes.
    File(u32, String),
    /// `.alias`: another name, and the function that it stands for.
    Alias(String, String),
    /// A `.section` of debug information or a `.pragma`, as written.
    Verbatim(String),
}

/// Which other modules see a name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Linkage {
    #[default]
    Internal,
    Visible,
    Extern,
    Weak,
    Common,
}

/// A state space.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum Space {
    Reg,
    Param,
    Local,
    Shared,
    Const,
    Global,
}

impl Space {
    /// Its name, with no dot.
    pub fn name(self) -> &'static str {
        match self {
            Self::Reg => "reg",
            Self::Param => "param",
            Self::Local => "local",
            Self::Shared => "shared",
            Self::Const => "const",
            Self::Global => "global",
        }
    }

    /// The space with this name.
    pub fn named(name: &str) -> Option<Self> {
        let all = [
            Self::Reg,
            Self::Param,
            Self::Local,
            Self::Shared,
            Self::Const,
            Self::Global,
        ];
        all.into_iter().find(|space| space.name() == name)
    }
}

macro_rules! types {
    ($($variant:ident $name:literal $size:literal),* $(,)?) => {
        /// A type that a variable can have.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[allow(missing_docs)]
        #[non_exhaustive]
        pub enum Type { $($variant),* }

        impl Type {
            /// Its name, with no dot.
            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name),* }
            }

            /// The type with this name.
            pub fn named(name: &str) -> Option<Self> {
                match name { $($name => Some(Self::$variant),)* _ => None }
            }

            /// Its size in bytes. A predicate has none.
            pub fn size(self) -> u64 {
                match self { $(Self::$variant => $size),* }
            }
        }
    };
}

types! {
    Pred "pred" 0,
    B8 "b8" 1, B16 "b16" 2, B32 "b32" 4, B64 "b64" 8, B128 "b128" 16,
    U8 "u8" 1, U16 "u16" 2, U32 "u32" 4, U64 "u64" 8,
    S8 "s8" 1, S16 "s16" 2, S32 "s32" 4, S64 "s64" 8,
    F16 "f16" 2, F16x2 "f16x2" 4, Bf16 "bf16" 2, Bf16x2 "bf16x2" 4, F32 "f32" 4, F64 "f64" 8,
    TexRef "texref" 8, SamplerRef "samplerref" 8, SurfRef "surfref" 8,
}

/// A variable, a parameter, or a range of registers.
#[derive(Clone, Debug, PartialEq)]
pub struct Variable {
    /// Its name, or what the names of a range start with.
    pub name: String,
    /// Which other modules see it.
    pub linkage: Linkage,
    /// Where it lives.
    pub space: Space,
    /// The type of one element.
    pub ty: Type,
    /// The lanes of a vector type, or 1.
    pub lanes: u32,
    /// Its `.align`.
    pub align: Option<u64>,
    /// The sizes of an array. `[]` is `None`.
    pub dimensions: Vec<Option<u64>>,
    /// The 5 of `%r<5>`.
    pub range: Option<u32>,
    /// What stands in the parentheses of `.attribute`, such as `.managed`.
    pub attribute: Option<String>,
    /// A parameter's `.ptr`, with what follows it: the space and alignment of its target.
    pub pointer: Option<(Option<Space>, Option<u64>)>,
    /// Its first value. An array's is an [`Operand::Vector`].
    pub initializer: Option<Operand>,
    /// Its line in the PTX.
    pub line: u32,
}

impl Variable {
    /// One uninitialised element.
    pub fn new(space: Space, ty: Type, name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            linkage: Linkage::Internal,
            space,
            ty,
            lanes: 1,
            align: None,
            dimensions: Vec::new(),
            range: None,
            attribute: None,
            pointer: None,
            initializer: None,
            line: 0,
        }
    }

    /// Its size in bytes, or `u64::MAX` if that is more. `[]` is as long as its initialiser, or else empty.
    pub fn size(&self) -> u64 {
        let listed = match &self.initializer {
            Some(Operand::Vector(values)) => values.len() as u64,
            _ => 0,
        };
        let extents = self
            .dimensions
            .iter()
            .map(|extent| extent.unwrap_or(listed));
        extents.fold(self.ty.size() * u64::from(self.lanes), u64::saturating_mul)
    }

    /// Its alignment in bytes, stated or not.
    pub fn alignment(&self) -> u64 {
        self.align
            .unwrap_or(self.ty.size() * u64::from(self.lanes))
            .max(1)
    }
}

/// A kernel or a device function.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Function {
    /// Its mangled name.
    pub name: String,
    /// Which other modules see it.
    pub linkage: Linkage,
    /// Whether it is an `.entry`.
    pub is_kernel: bool,
    /// What stands in the parentheses of `.attribute`.
    pub attribute: Option<String>,
    /// What it returns.
    pub results: Vec<Variable>,
    /// What it takes.
    pub parameters: Vec<Variable>,
    /// What stands between the parameters and the body, such as `.maxntid 256, 1, 1`.
    pub directives: Vec<Directive>,
    /// Absent in a declaration.
    pub body: Option<Vec<Statement>>,
    /// Its line in the PTX.
    pub line: u32,
}

/// A directive with a list of operands.
#[derive(Clone, Debug, PartialEq)]
pub struct Directive {
    /// Its name, with no dot.
    pub name: String,
    /// What follows it.
    pub operands: Vec<Operand>,
}

/// What a body holds. Scopes are not nested in the tree, so that an index names a statement.
#[derive(Clone, Debug, PartialEq)]
pub enum Statement {
    /// An instruction.
    Instruction(Instruction),
    /// A label.
    Label(String),
    /// A declaration.
    Variable(Variable),
    /// The source of the instructions that follow.
    Loc(Loc),
    /// A `.pragma`.
    Directive(Directive),
    /// A label with the `.branchtargets` or `.calltargets` that it names.
    Targets(String, Directive),
    /// A `.callprototype`. The function's name is its label.
    Prototype(Box<Function>),
    /// `{`. See [`Function::make_names_unique`].
    Open,
    /// `}`.
    Close,
}

/// A place in a source file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub struct Position {
    pub file: u32,
    pub line: u32,
    pub column: u32,
}

/// A `.loc`.
#[derive(Clone, Debug, PartialEq)]
pub struct Loc {
    /// The innermost place.
    pub position: Position,
    /// The label of an inlined function's name, and the place of its call, which has an earlier `.loc` of its own.
    pub inlined: Option<(Operand, Position)>,
}

/// The `@p` or `@!p` before an instruction.
#[derive(Clone, Debug, PartialEq)]
pub struct Guard {
    /// The predicate register.
    pub predicate: String,
    /// Whether the instruction runs where the predicate is false.
    pub negated: bool,
}

/// An instruction.
#[derive(Clone, Debug, PartialEq)]
pub struct Instruction {
    /// Its guard.
    pub guard: Option<Guard>,
    /// The name with all its modifiers, such as `ld.global.f32`.
    pub opcode: String,
    /// Its operands, the destination first.
    pub operands: Vec<Operand>,
    /// Its line in the PTX, or 0 if a pass made it.
    pub line: u32,
}

impl Instruction {
    /// An instruction with no guard.
    pub fn new(opcode: impl Into<String>, operands: impl Into<Vec<Operand>>) -> Self {
        Self {
            guard: None,
            opcode: opcode.into(),
            operands: operands.into(),
            line: 0,
        }
    }

    /// The `ld` of `ld.global.f32`.
    pub fn name(&self) -> &str {
        self.opcode.split('.').next().unwrap_or_default()
    }

    /// The `global` and `f32` of `ld.global.f32`.
    pub fn modifiers(&self) -> impl DoubleEndedIterator<Item = &str> {
        let mut parts = self.opcode.split('.');
        parts.next();
        parts
    }

    /// Whether it has this modifier.
    pub fn has(&self, modifier: &str) -> bool {
        self.modifiers().any(|own| own == modifier)
    }
}

/// An operand or an initial value. The parser folds integer expressions.
#[derive(Clone, Debug, PartialEq)]
pub enum Operand {
    /// A register, variable, function or label, or `_`. It may end in a selector, as `%tid.x` does.
    Name(String),
    /// `!p`.
    Not(String),
    /// `-a`, in a video instruction.
    Negated(String),
    /// `name+4`.
    Offset(String, i64),
    /// An integer's 64 bits.
    Int(i64),
    /// The bits of a `0f` literal.
    F32(u32),
    /// The bits of a `0d` or decimal literal.
    F64(u64),
    /// A string, as written between the quotes.
    Text(String),
    /// `[base+offset]`, or `[offset]`.
    Address(Option<String>, i64),
    /// `[texture, {x, y}]`.
    Indexed(Vec<Operand>),
    /// `{a, b}`.
    Vector(Vec<Operand>),
    /// `(a, b)`, in a call.
    List(Vec<Operand>),
    /// `d|p`.
    Pair(Box<[Operand; 2]>),
    /// `generic(name)+4`.
    Generic(String, i64),
    /// `0xff00(name)`: one byte of an address.
    Masked(u64, Box<Operand>),
    /// `filter_mode = nearest`, in the initialiser of a texture or sampler.
    Field(String, Box<Operand>),
}

impl Operand {
    /// Calls `visit` with each name in it.
    pub fn visit_names(&mut self, visit: &mut dyn FnMut(&mut String)) {
        match self {
            Self::Name(name)
            | Self::Not(name)
            | Self::Negated(name)
            | Self::Offset(name, _)
            | Self::Generic(name, _)
            | Self::Address(Some(name), _) => visit(name),
            Self::Indexed(parts) | Self::Vector(parts) | Self::List(parts) => {
                parts.iter_mut().for_each(|part| part.visit_names(visit));
            }
            Self::Pair(parts) => parts.iter_mut().for_each(|part| part.visit_names(visit)),
            Self::Masked(_, inner) => inner.visit_names(visit),
            Self::Int(_)
            | Self::F32(_)
            | Self::F64(_)
            | Self::Text(_)
            | Self::Address(None, _)
            | Self::Field(..) => {}
        }
    }
}

impl Module {
    /// Its kernels and functions, declarations too.
    pub fn functions(&self) -> impl Iterator<Item = &Function> {
        self.items.iter().filter_map(|item| match item {
            Item::Function(function) => Some(function),
            _ => None,
        })
    }

    /// Its kernels and functions, to rewrite.
    pub fn functions_mut(&mut self) -> impl Iterator<Item = &mut Function> {
        self.items.iter_mut().filter_map(|item| match item {
            Item::Function(function) => Some(function),
            _ => None,
        })
    }

    /// The variables outside its functions.
    pub fn variables(&self) -> impl Iterator<Item = &Variable> {
        self.items.iter().filter_map(|item| match item {
            Item::Variable(variable) => Some(variable),
            _ => None,
        })
    }
}

impl Function {
    /// The statements of its body, or none.
    pub fn statements(&self) -> &[Statement] {
        self.body.as_deref().unwrap_or_default()
    }

    /// Its instructions, in order.
    pub fn instructions(&self) -> impl Iterator<Item = &Instruction> {
        self.statements()
            .iter()
            .filter_map(|statement| match statement {
                Statement::Instruction(instruction) => Some(instruction),
                _ => None,
            })
    }

    /// Its instructions, to rewrite.
    pub fn instructions_mut(&mut self) -> impl Iterator<Item = &mut Instruction> {
        self.body
            .iter_mut()
            .flatten()
            .filter_map(|statement| match statement {
                Statement::Instruction(instruction) => Some(instruction),
                _ => None,
            })
    }

    /// The three extents of a directive such as `maxntid`. Those left out are 1.
    pub fn extents(&self, directive: &str) -> Option<[u32; 3]> {
        let operands = &self
            .directives
            .iter()
            .find(|own| own.name == directive)?
            .operands;
        Some([0, 1, 2].map(|axis| match operands.get(axis) {
            Some(&Operand::Int(extent)) => extent.try_into().unwrap_or(u32::MAX),
            _ => 1,
        }))
    }

    /// The most threads that `.maxntid` or `.reqntid` allows in a block.
    pub fn max_threads(&self) -> Option<u32> {
        let extents = self
            .extents("maxntid")
            .or_else(|| self.extents("reqntid"))?;
        Some(extents.into_iter().fold(1, u32::saturating_mul))
    }
}
