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

use super::tokens::tokens;
use crate::constants::{lookup, parse_integer};
use crate::rules::Outcome;
use crate::rules::region::{Region, any_bit, compare, masked};

const ARCHITECTURE: &str = "x86_64";
const DEEPEST_PARENTHESES: usize = 32;

type Filters = Vec<(Region, Outcome)>;

pub(super) struct Statement<'a> {
    /// Without those that are marked for other architectures.
    pub names: Vec<&'a str>,
    pub filters: Filters,
}

pub(super) struct Parser<'a, 'b> {
    tokens: Peekable<vec::IntoIter<&'a str>>,
    defines: &'b [(String, u64)],
    is_deny_list: bool,
    notes: &'b mut Vec<String>,
}

impl<'a, 'b> Parser<'a, 'b> {
    pub fn new(
        line: &'a str,
        defines: &'b [(String, u64)],
        is_deny_list: bool,
        notes: &'b mut Vec<String>,
    ) -> Result<Self> {
        let tokens = tokens(line)?.into_iter().peekable();
        Ok(Self {
            tokens,
            defines,
            is_deny_list,
            notes,
        })
    }

    pub fn statement(mut self) -> Result<Statement<'a>> {
        let names = self.one_or_braced(|parser, _| parser.call())?;
        let names: Vec<_> = names.into_iter().flatten().collect();
        self.expect(":")?;
        let Some(first) = names.first() else {
            // Another architecture's line may well use constants that this one lacks.
            return Ok(Statement {
                names,
                filters: Vec::new(),
            });
        };
        let filters = self
            .filters()
            .with_context(|| format!("the rule for {first}"))?;
        Ok(Statement { names, filters })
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

    fn filters(&mut self) -> Result<Filters> {
        let filters = self.one_or_braced(Self::filter)?.concat();
        if let Some(extra) = self.tokens.next() {
            bail!("unexpected {extra:?} after its end");
        }
        Ok(filters)
    }

    fn filter(&mut self, is_braced: bool) -> Result<Filters> {
        if !self
            .tokens
            .peek()
            .is_some_and(|word| word.starts_with("arg"))
        {
            return Ok(vec![(Region::new(), self.action()?)]);
        }
        let regions = self.separated("||", |parser| parser.separated("&&", Self::atom))?;
        let action = if self.accept(";") {
            self.action()?
        } else {
            Outcome::Allow
        };
        let each = |outcome| regions.into_iter().map(move |region| (region, outcome));
        if is_braced || self.is_deny_list || !matches!(action, Outcome::Errno(_)) {
            return Ok(each(action).collect());
        }
        self.notes.push(
            "read \"EXPRESSION; return ERRNO\" as minijail0 does: what matches is allowed and \
             the rest gets the errno (the policy compiler gives the errno to what matches)"
                .into(),
        );
        Ok(each(Outcome::Allow)
            .chain([(Region::new(), action)])
            .collect())
    }

    fn action(&mut self) -> Result<Outcome> {
        match self.word("an action or a condition")? {
            "1" | "allow" => Ok(Outcome::Allow),
            "log" => {
                self.notes
                    .push("what \"log\" lets through is allowed, and no longer logged".into());
                Ok(Outcome::Allow)
            }
            "kill" | "kill-process" | "kill-thread" | "trap" => Ok(Outcome::Kill),
            "return" if self.tokens.peek().is_none() => Ok(Outcome::Kill),
            "return" => Outcome::errno(self.value(0)?),
            action @ ("trace" | "user-notify") => bail!(
                "{action:?} leaves the verdict to another process, which a policy cannot express"
            ),
            other => bail!("expected 1, \"return ERRNO\" or a condition, found {other:?}"),
        }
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
            depth < DEEPEST_PARENTHESES,
            "the parentheses nest too deeply"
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

    fn one_or_braced<T>(&mut self, item: fn(&mut Self, bool) -> Result<T>) -> Result<Vec<T>> {
        if !self.accept("{") {
            return Ok(vec![item(self, false)?]);
        }
        let items = self.separated(",", |parser| item(parser, true))?;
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
