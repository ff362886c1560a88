//! The grammar of a rule.
//!
//! ```text
//! statement = (call | "{" call,... "}") ":" (filter | "{" filter,... "}")
//! call      = NAME ["[" KEY "=" WORD,... ;... "]"]
//! filter    = action | atom &&... ||... [";" action]
//! atom      = "arg"N ("==" | "!=" | "<" | "<=" | ">" | ">=" | "&" | "in") value
//! value     = ["~"] (NUMBER | CONSTANT | "(" value ")") |...
//! ```

use std::iter::Peekable;
use std::vec;

use anyhow::{Context, Result, bail, ensure};
use syscomb_policy::Condition;

use super::tokens::{Text, tokens};
use crate::constants::{lookup, parse_integer};
use crate::limits;
use crate::rules::Outcome;
use crate::rules::arg_set::{ArgSet, any_bit, check_length, compare, masked};

const ARCHITECTURE: &str = "x86_64";

pub(super) enum Filter {
    Always(Outcome),
    /// An expression, with the action after its `;`.
    Where(Vec<ArgSet>, Option<Action>),
}

#[derive(Clone, Copy)]
pub(super) enum Action {
    Given(Outcome),
    /// `return` without an errno, which kills.
    BareReturn,
}

impl Filter {
    /// What the compiler gives to the arguments that match.
    pub fn outcome(&self) -> Outcome {
        match self {
            Self::Always(outcome) => *outcome,
            Self::Where(_, action) => action.map_or(Outcome::Allow, Action::outcome),
        }
    }

    pub fn rule_count(&self) -> usize {
        match self {
            Self::Always(_) => 1,
            Self::Where(arg_sets, _) => arg_sets.len(),
        }
    }
}

impl Action {
    pub fn outcome(self) -> Outcome {
        match self {
            Self::Given(outcome) => outcome,
            Self::BareReturn => Outcome::Kill,
        }
    }
}

pub(super) struct Statement<'a> {
    /// Without those that are marked for other architectures.
    pub names: Vec<&'a str>,
    pub filters: Vec<Filter>,
    pub logs: bool,
}

pub(super) struct Parser<'a, 'b> {
    tokens: Peekable<vec::IntoIter<&'a str>>,
    defines: &'b [(String, u64)],
    logs: bool,
}

impl<'a, 'b> Parser<'a, 'b> {
    pub fn new(line: &'a str, defines: &'b [(String, u64)]) -> Result<Self> {
        let tokens = tokens(line)?.into_iter().peekable();
        Ok(Self {
            tokens,
            defines,
            logs: false,
        })
    }

    pub fn statement(mut self) -> Result<Statement<'a>> {
        let names = self.one_or_braced(Self::call)?;
        let names: Vec<_> = names.into_iter().flatten().collect();
        self.expect(":")?;
        let Some(first) = names.first() else {
            // Another architecture's line may well use constants that this one lacks.
            return Ok(Statement {
                names,
                filters: Vec::new(),
                logs: false,
            });
        };
        let filters = self
            .filters()
            .with_context(|| format!("the rule for {first}"))?;
        Ok(Statement {
            names,
            filters,
            logs: self.logs,
        })
    }

    fn call(&mut self) -> Result<Option<&'a str>> {
        let name = self.word("a syscall's name")?;
        ensure!(
            !name.contains('@'),
            "cannot expand the group {name:?}; list its calls"
        );
        let mut applies = true;
        if self.accept("[") {
            self.separated(";", |parser| {
                let key = parser.word("a key")?;
                parser.expect("=")?;
                let values = parser.separated(",", |parser| parser.word("a value"))?;
                applies &= key != "arch" || values.contains(&ARCHITECTURE);
                Ok(())
            })?;
            self.expect("]")?;
        }
        Ok(applies.then_some(name))
    }

    fn filters(&mut self) -> Result<Vec<Filter>> {
        let filters = self.one_or_braced(Self::filter)?;
        if let Some(extra) = self.tokens.next() {
            bail!("unexpected {extra:?} after its end");
        }
        Ok(filters)
    }

    fn filter(&mut self) -> Result<Filter> {
        if !self
            .tokens
            .peek()
            .is_some_and(|word| word.starts_with("arg"))
        {
            return Ok(Filter::Always(self.action()?.outcome()));
        }
        let arg_sets = self.separated("||", |parser| parser.separated("&&", Self::atom))?;
        // Here, since each call of the line gets a copy.
        arg_sets.iter().try_for_each(check_length)?;
        let action = self.accept(";").then(|| self.action());
        Ok(Filter::Where(arg_sets, action.transpose()?))
    }

    fn action(&mut self) -> Result<Action> {
        Ok(Action::Given(
            match self.word("an action or a condition")? {
                "1" | "allow" => Outcome::Allow,
                "log" => {
                    self.logs = true;
                    Outcome::Allow
                }
                "kill" | "kill-process" | "kill-thread" | "trap" => Outcome::Kill,
                "return" if self.tokens.peek().is_none() => return Ok(Action::BareReturn),
                "return" => Outcome::errno(self.value(0)?)?,
                action @ ("trace" | "user-notify") => bail!(
                    "{action:?} leaves the verdict to another process, which a policy cannot express"
                ),
                other => bail!("expected 1, \"return ERRNO\" or a condition, found {other:?}"),
            },
        ))
    }

    fn atom(&mut self) -> Result<Condition> {
        let argument = self.word("an argument")?;
        let index = argument
            .strip_prefix("arg")
            .and_then(|index| index.parse().ok());
        let index = index.filter(|&index| index < 6);
        let index = index.with_context(|| format!("expected arg0 to arg5, found {argument:?}"))?;
        let op = self.tokens.next().unwrap_or_default();
        Ok(match op {
            "&" => any_bit(index, self.value(0)?),
            "in" => masked(index, !self.value(0)?, 0),
            "==" | "!=" | "<" | "<=" | ">" | ">=" => compare(index, op.parse()?, self.value(0)?),
            _ => bail!("expected a comparison, \"&\" or \"in\" after {argument}, found {op:?}"),
        })
    }

    fn value(&mut self, depth: usize) -> Result<u64> {
        ensure!(
            depth <= limits::DEPTH,
            "the parentheses nest deeper than the limit of {}",
            limits::DEPTH
        );
        let terms = self.separated("|", |parser| {
            let flip = if parser.accept("~") { u64::MAX } else { 0 };
            if !parser.accept("(") {
                return Ok(parser.constant()? ^ flip);
            }
            let inner = parser.value(depth + 1)?;
            parser.expect(")")?;
            Ok(inner ^ flip)
        })?;
        Ok(terms.into_iter().fold(0, |all, term| all | term))
    }

    fn constant(&mut self) -> Result<u64> {
        let word = self.word("a number or a constant")?;
        if word.starts_with(|first: char| first.is_ascii_digit() || first == '-') {
            return parse_integer(word).with_context(|| format!("{word:?} is not a 64-bit number"));
        }
        let defined = self.defines.iter().rfind(|(name, _)| name == word);
        let value = defined.map(|&(_, value)| value).or_else(|| lookup(word));
        value.with_context(|| {
            format!("unknown constant {word:?}; give it with --define {word}=NUMBER")
        })
    }

    fn one_or_braced<T>(&mut self, item: fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        if !self.accept("{") {
            return Ok(vec![item(self)?]);
        }
        let items = self.separated(",", item)?;
        self.expect("}")?;
        Ok(items)
    }

    fn separated<T>(
        &mut self,
        sign: &str,
        mut item: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.accept(sign) {
            items.push(item(self)?);
        }
        Ok(items)
    }

    fn word(&mut self, wanted: &str) -> Result<&'a str> {
        let is_word = |token: &&str| token.contains(|letter: char| letter.is_ascii_alphanumeric());
        self.tokens
            .next_if(is_word)
            .with_context(|| self.unexpected(wanted))
    }

    fn accept(&mut self, sign: &str) -> bool {
        self.tokens.next_if_eq(&sign).is_some()
    }

    fn expect(&mut self, sign: &str) -> Result<()> {
        ensure!(self.accept(sign), self.unexpected(&format!("{sign:?}")));
        Ok(())
    }

    fn unexpected(&mut self, wanted: &str) -> String {
        match self.tokens.peek() {
            Some(found) => format!("expected {wanted}, found {found:?}"),
            None => format!("expected {wanted}, but the line ends"),
        }
    }
}

/// What `minijail0` would reject in a valid statement. It splits at fixed signs, and at spaces.
pub(super) fn compiler_feature(statement: &Text) -> Option<&'static str> {
    let (call, filter) = statement.code.split_once(':')?;
    let (expression, action) = match filter.trim() {
        only if !only.starts_with("arg") => (None, Some(only)),
        both => both
            .split_once(';')
            .map_or((Some(both), None), |(expression, action)| {
                (Some(expression), Some(action.trim()))
            }),
    };
    let words = |text: &str| text.split(' ').filter(|word| !word.is_empty()).count();
    let mut atoms = expression
        .iter()
        .flat_map(|all| all.split("||"))
        .flat_map(|all| all.split("&&"));
    let returns = action.is_some_and(|action| action.starts_with("return"));
    if statement.code.contains('{') {
        Some("braces")
    } else if call.contains('[') {
        Some("brackets")
    } else if action.is_some() && !returns && filter.trim() != "1" {
        Some("an action other than \"1\" and \"return\"")
    } else if atoms.any(|atom| words(atom) != 3) {
        Some("a condition that is not three words")
    } else if statement.has_comment && !returns {
        Some("a comment after the rule")
    } else {
        None
    }
}
