//! A condition whose names have been checked.

use super::names::Variable;
use super::number::Number;
use super::pattern::Pattern;

#[derive(Debug)]
pub(super) enum Node {
    Null,
    Bool(bool),
    Number(Number),
    Text(String),
    List(Vec<Node>),
    Map(Vec<(Node, Node)>),
    Variable(Variable),
    /// The variable of an enclosing loop, counted from the outermost.
    Local(usize),
    /// Both `a.b` and `a['b']`.
    Index(Box<Node>, Box<Node>),
    And(Box<Node>, Box<Node>),
    Or(Box<Node>, Box<Node>),
    Choice(Box<Node>, Box<Node>, Box<Node>),
    Unary(Unary, Box<Node>),
    Binary(Binary, Box<Node>, Box<Node>),
    Has(Box<Node>, String),
    Matches(Box<Node>, Pattern),
    /// The range, then the body.
    Loop(Loop, Box<Node>, Box<Node>),
}

macro_rules! operations {
    ($name:ident { $($variant:ident = $spelling:literal,)+ }) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(super) enum $name {
            $($variant,)+
        }

        impl $name {
            /// Takes the name that the parser gives it, such as `_+_` or `size`.
            pub fn named(name: &str) -> Option<Self> {
                match name {
                    $($spelling => Some(Self::$variant),)+
                    _ => None,
                }
            }

            /// As a person writes it.
            pub fn symbol(self) -> &'static str {
                match self {
                    $(Self::$variant => $spelling.trim_matches(['_', '@']),)+
                }
            }
        }
    };
}

operations!(Unary {
    Not = "!_",
    Negate = "-_",
    Size = "size",
    Lower = "lowerAscii",
    Upper = "upperAscii",
    Trim = "trim",
    Int = "int",
    Double = "double",
    String = "string",
});

operations!(Binary {
    Equal = "_==_",
    Unequal = "_!=_",
    Less = "_<_",
    AtMost = "_<=_",
    Greater = "_>_",
    AtLeast = "_>=_",
    In = "@in",
    Add = "_+_",
    Subtract = "_-_",
    Multiply = "_*_",
    Divide = "_/_",
    Remainder = "_%_",
    Contains = "contains",
    StartsWith = "startsWith",
    EndsWith = "endsWith",
});

operations!(Loop {
    All = "all",
    Exists = "exists",
    ExistsOne = "exists_one",
    Filter = "filter",
    Map = "map",
});
