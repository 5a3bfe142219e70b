//! The tokens file: a role and a token on each line. No message here may quote a line, since any
//! part of it could be a token.

use std::fs::File;
use std::io::{self, Read};
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use foldhash::HashMap;
use ring::digest::{SHA256, digest};

const FILE_BYTES: u64 = 1 << 20;
const TOKEN_BYTES: RangeInclusive<usize> = 24..=256;

/// Each role may do all that the one before it may.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Role {
    Read,
    Trade,
    Operate,
}

impl Role {
    pub(super) fn name(self) -> &'static str {
        match self {
            Role::Read => "read",
            Role::Trade => "trade",
            Role::Operate => "operate",
        }
    }

    fn named(name: &str) -> Option<Role> {
        let all = [Role::Read, Role::Trade, Role::Operate];
        all.into_iter().find(|role| role.name().eq_ignore_ascii_case(name))
    }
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

pub(super) type Roles = HashMap<Digest, Role>;

#[derive(Debug, thiserror::Error)]
#[error("cannot use the tokens file {path:?}: {problem}")]
pub struct TokensError {
    path: PathBuf,
    problem: String,
}

pub(super) fn read(path: &Path) -> Result<Roles, TokensError> {
    let text = File::open(path).and_then(|file| io::read_to_string(file.take(FILE_BYTES + 1)));
    let roles = text.map_err(|error| error.to_string()).and_then(|text| parse(&text));
    roles.map_err(|problem| TokensError { path: path.to_owned(), problem })
}

fn parse(text: &str) -> Result<Roles, String> {
    if text.len() as u64 > FILE_BYTES {
        return Err("it is over the limit of 1 MiB".into());
    }
    let mut roles = Roles::default();
    for (line, number) in
        text.trim_start_matches('\u{feff}').lines().flat_map(|it| it.split('\r')).zip(1..)
    {
        add(&mut roles, line).map_err(|problem| format!("line {number} {problem}"))?;
    }
    // An editor may have emptied it for a moment, which must not lock everyone out.
    if roles.is_empty() { Err("it has no tokens".into()) } else { Ok(roles) }
}

fn add(roles: &mut Roles, line: &str) -> Result<(), &'static str> {
    let words: Vec<_> = line.split_whitespace().take_while(|it| !it.starts_with('#')).collect();
    let (role, token) = match words[..] {
        [] => return Ok(()),
        [role, token] => (role, token),
        _ => return Err("must be a role and a token, with any comment after a #"),
    };
    let role = Role::named(role).ok_or("must begin with read, trade or operate")?;
    let is_allowed = |it: char| it.is_ascii_alphanumeric() || "-._~+/=".contains(it);
    if !TOKEN_BYTES.contains(&token.len()) || !token.chars().all(is_allowed) {
        return Err("needs a token of 24 to 256 letters, digits and - . _ ~ + / =");
    }
    match roles.insert(Digest::of(token), role) {
        Some(other) if other != role => Err("gives a second role to an earlier token"),
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ONE: &str = "0123456789abcdefghijklmn";
    const TWO: &str = "ABCDEFGHIJKLMNOPQRSTUV+/==";

    #[test]
    fn a_file_as_people_save_it_reads_like_a_clean_one() {
        let clean = parse(&format!("read {ONE}\noperate {TWO}\n")).unwrap();
        assert_eq!(clean[&Digest::of(TWO)], Role::Operate);
        let saved = format!("\u{feff}READ\t{ONE} # the kiosks\r\n\r\n# ours\r Operate  {TWO}");
        assert!(parse(&saved).unwrap() == clean);
    }

    #[test]
    fn a_bad_line_is_named_and_never_quoted() {
        for (text, problem) in [
            (format!("read {ONE}\n{TWO}"), "line 2 must be a role and a token"),
            (format!("{ONE} read"), "line 1 must begin with read, trade or operate"),
            (format!("read {}", &ONE[1..]), "line 1 needs a token of 24 to 256"),
            (format!("read \"{ONE}\""), "line 1 needs a token"),
            (format!("read {ONE}\n\ntrade {ONE}"), "line 3 gives a second role"),
            ("# none\n".into(), "it has no tokens"),
        ] {
            let message = parse(&text).err().unwrap();
            assert!(message.starts_with(problem), "{message}");
            assert!(!message.contains(&ONE[1..]) && !message.contains(TWO), "{message}");
        }
    }
}
