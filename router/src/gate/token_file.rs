//! The tokens file: a role, a token and any settings on each line. No message here may quote a line, since any
//! part of it could be a token.

use std::fs::File;
use std::io::{self, Read};
use std::num::NonZeroU32;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use foldhash::HashMap;
use railstock_stock::Name;
use ring::digest::{SHA256, digest};

const NAME_BYTES: RangeInclusive<usize> = 1..=64;
const FILE_BYTES: u64 = 1 << 20;
const TOKEN_BYTES: RangeInclusive<usize> = 24..=256;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Role {
    Read,
    Staff,
    Trade,
    Operate,
}

impl Role {
    const ALL: [Role; 4] = [Role::Read, Role::Staff, Role::Trade, Role::Operate];

    pub(super) fn name(self) -> &'static str {
        match self {
            Role::Read => "read",
            Role::Staff => "staff",
            Role::Trade => "trade",
            Role::Operate => "operate",
        }
    }

    fn named(name: &str) -> Option<Role> {
        Role::ALL.into_iter().find(|role| role.name().eq_ignore_ascii_case(name))
    }
}

/// What a token may do.
#[derive(Debug, PartialEq)]
pub(super) struct Grant {
    pub(super) role: Role,
    /// It may be empty.
    pub(super) name: Name,
    /// Operations a second.
    pub(super) rate: Option<NonZeroU32>,
    pub(super) max_unpaid: Option<u32>,
}

/// Tokens are compared by their hashes, so the time that takes tells nothing about them.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Digest([u8; 32]);

impl Digest {
    pub(super) fn of(token: &str) -> Digest {
        let mut bytes = [0; 32];
        bytes.copy_from_slice(digest(&SHA256, token.as_bytes()).as_ref());
        Digest(bytes)
    }
}

pub(super) type Grants = HashMap<Digest, Arc<Grant>>;

#[derive(Debug, thiserror::Error)]
#[error("cannot use the tokens file {path:?}: {problem}")]
pub struct TokensError {
    path: PathBuf,
    problem: String,
}

pub(super) fn read(path: &Path) -> Result<Grants, TokensError> {
    let text = File::open(path).and_then(|file| io::read_to_string(file.take(FILE_BYTES + 1)));
    let grants = text.map_err(|error| error.to_string()).and_then(|text| parse(&text));
    grants.map_err(|problem| TokensError { path: path.to_owned(), problem })
}

fn parse(text: &str) -> Result<Grants, String> {
    if text.len() as u64 > FILE_BYTES {
        return Err("it is over the limit of 1 MiB".into());
    }
    let (mut grants, mut named) = (Grants::default(), HashMap::default());
    for (line, number) in
        text.trim_start_matches('\u{feff}').lines().flat_map(|it| it.split('\r')).zip(1..)
    {
        add(&mut grants, &mut named, line).map_err(|problem| format!("line {number} {problem}"))?;
    }
    // An editor may have emptied it for a moment, which must not lock everyone out.
    if grants.is_empty() { Err("it has no tokens".into()) } else { Ok(grants) }
}

/// `named` has the grant of each role and name so far.
fn add(
    grants: &mut Grants,
    named: &mut HashMap<(Role, Name), Arc<Grant>>,
    line: &str,
) -> Result<(), &'static str> {
    let words: Vec<_> = line.split_whitespace().take_while(|it| !it.starts_with('#')).collect();
    let (role, token, settings) = match &words[..] {
        [] => return Ok(()),
        [role, token, settings @ ..] => (role, token, settings),
        _ => return Err("must be a role and a token, with any comment after a #"),
    };
    let role = Role::named(role).ok_or("must begin with read, staff, trade or operate")?;
    let is_allowed = |it: char| it.is_ascii_alphanumeric() || "-._~+/=".contains(it);
    if !TOKEN_BYTES.contains(&token.len()) || !token.chars().all(is_allowed) {
        return Err("needs a token of 24 to 256 letters, digits and - . _ ~ + / =");
    }
    let grant = Arc::new(grant(role, settings)?);
    if *named.entry((role, grant.name.clone())).or_insert_with(|| grant.clone()) != grant {
        return Err("must have the rate and holds of the earlier token of its role and name");
    }
    match grants.insert(Digest::of(token), grant.clone()) {
        Some(other) if other != grant => Err("gives a second role or name to an earlier token"),
        _ => Ok(()),
    }
}

fn grant(role: Role, settings: &[&str]) -> Result<Grant, &'static str> {
    let (mut name, mut rate, mut holds) = (None, None, None);
    for setting in settings {
        let (key, value) = setting.split_once('=').unwrap_or_default();
        let place = match key.to_ascii_lowercase().as_str() {
            "name" => &mut name,
            "rate" => &mut rate,
            "holds" => &mut holds,
            _ => {
                return Err(
                    "may have only name=, rate= and holds= after its token, and a comment after a #",
                );
            }
        };
        if place.replace(value).is_some() {
            return Err("has a setting twice");
        }
    }
    let is_allowed = |it: char| it.is_alphanumeric() || "-._@".contains(it);
    if name.is_some_and(|it| !NAME_BYTES.contains(&it.len()) || !it.chars().all(is_allowed)) {
        return Err("needs a name of 1 to 64 bytes of letters, digits and - . _ @");
    }
    if name.is_none() && rate.or(holds).is_some() {
        return Err("needs a name, to have a rate or holds");
    }
    if role != Role::Trade && holds.is_some() {
        return Err("has holds, which only the role trade can");
    }
    Ok(Grant {
        role,
        name: name.unwrap_or_default().into(),
        rate: rate
            .map(str::parse)
            .transpose()
            .map_err(|_| "needs a whole number from 1 as its rate")?,
        max_unpaid: holds
            .map(str::parse)
            .transpose()
            .map_err(|_| "needs a whole number as its holds")?,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const ONE: &str = "0123456789abcdefghijklmn";
    const TWO: &str = "ABCDEFGHIJKLMNOPQRSTUV+/==";

    #[test]
    fn a_file_as_people_save_it_reads_like_a_clean_one() {
        let clean =
            parse(&format!("read {ONE}\ntrade {TWO} name=Alpha rate=50 holds=0\n")).unwrap();
        let (name, rate) = ("Alpha".into(), NonZeroU32::new(50));
        assert_eq!(
            *clean[&Digest::of(TWO)],
            Grant { role: Role::Trade, name, rate, max_unpaid: Some(0) }
        );
        let saved = format!(
            "\u{feff}READ\t{ONE} # the kiosks\r\n\r\n# ours\r Trade  {TWO} HOLDS=0\tName=Alpha rate=50 "
        );
        assert!(parse(&saved).unwrap() == clean);
    }

    #[test]
    fn a_bad_line_is_named_and_never_quoted() {
        for (text, problem) in [
            (format!("read {ONE}\n{TWO}"), "line 2 must be a role and a token"),
            (format!("{ONE} read"), "line 1 must begin with read, staff, trade or operate"),
            (format!("read {}", &ONE[1..]), "line 1 needs a token of 24 to 256"),
            (format!("read \"{ONE}\""), "line 1 needs a token"),
            (format!("read {ONE}\n\ntrade {ONE}"), "line 3 gives a second role"),
            (format!("trade {ONE} {TWO}"), "line 1 may have only name=, rate= and holds="),
            (format!("trade {ONE} name="), "line 1 needs a name of 1 to 64"),
            (format!("trade {ONE} name=\"a\""), "line 1 needs a name of 1 to 64"),
            (format!("trade {ONE} name=a name=b"), "line 1 has a setting twice"),
            (format!("trade {ONE} rate=5"), "line 1 needs a name, to have"),
            (format!("trade {ONE} name=a rate=0"), "line 1 needs a whole number from 1"),
            (format!("staff {ONE} name=a holds=1"), "line 1 has holds"),
            (
                format!("trade {ONE} name=a\ntrade {ONE} name=b"),
                "line 2 gives a second role or name",
            ),
            (format!("trade {ONE} name=a\ntrade {TWO} name=a rate=9"), "line 2 must have the rate"),
            ("# none\n".into(), "it has no tokens"),
        ] {
            let message = parse(&text).err().unwrap();
            assert!(message.starts_with(problem), "{message}");
            assert!(!message.contains(&ONE[1..]) && !message.contains(TWO), "{message}");
        }
    }
}
