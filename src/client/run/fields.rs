//! The syntax in which a flag gives a car, a rule or a delay: `NAME,key=value,…`.

/// An error says how to write the value.
pub(super) type Parsed<T> = Result<T, String>;

pub(super) struct Fields<'a> {
    pub(super) name: &'a str,
    pairs: Vec<(&'a str, &'a str)>,
}

impl<'a> Fields<'a> {
    pub(super) fn parse(text: &'a str, keys: &[&str]) -> Parsed<Fields<'a>> {
        let mut parts = text.split(',').map(str::trim);
        let name = parts.next().filter(|name| !name.is_empty() && !name.contains('='));
        let name = name.ok_or("begin with a name or label, as in NAME,key=value")?;
        Fields::named(name, parts, keys)
    }

    /// Reads `key=value,…` with no name before it.
    pub(super) fn parse_unnamed(text: &'a str, keys: &[&str]) -> Parsed<Fields<'a>> {
        Fields::named("", text.split(',').map(str::trim), keys)
    }

    fn named(
        name: &'a str,
        parts: impl Iterator<Item = &'a str>,
        keys: &[&str],
    ) -> Parsed<Fields<'a>> {
        let pair = |part: &'a str| {
            let pair = part.split_once('=');
            let pair = pair.filter(|(key, value)| keys.contains(key) && !value.is_empty());
            pair.ok_or_else(|| format!("{part:?} is not key=value with one of {}", keys.join(", ")))
        };
        Ok(Fields { name, pairs: parts.map(pair).collect::<Parsed<_>>()? })
    }

    pub(super) fn all(&self, wanted: &str) -> Vec<String> {
        let pairs = self.pairs.iter().filter(|(key, _)| *key == wanted);
        pairs.map(|(_, value)| (*value).to_owned()).collect()
    }

    pub(super) fn one(&self, key: &str) -> Parsed<Option<String>> {
        let mut values = self.all(key);
        if values.len() > 1 { Err(format!("give {key}= only once")) } else { Ok(values.pop()) }
    }
}
