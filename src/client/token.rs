//! The token that a command sends with each call. No flag takes it, since other users can read a
//! command line.

use std::env;
use std::path::Path;

use anyhow::{Context, Result};
use tonic::metadata::AsciiMetadataValue;
use tonic::service::Interceptor;
use tonic::{Request, Status};

use crate::security::read_text;

#[derive(Clone)]
pub(crate) struct Token(Option<AsciiMetadataValue>);

impl Token {
    pub(crate) const NONE: Token = Token(None);

    pub(super) fn is_some(&self) -> bool {
        self.0.is_some()
    }

    /// From `file`, or else from RAILSTOCK_TOKEN.
    pub(super) fn find(file: Option<&Path>) -> Result<Token> {
        let (text, source) = match (file, env::var("RAILSTOCK_TOKEN")) {
            (Some(file), _) => (read_text(file)?, format!("{file:?}")),
            (None, Ok(text)) if !text.is_empty() => (text, "RAILSTOCK_TOKEN".to_owned()),
            (None, _) => return Ok(Token::NONE),
        };
        let token = Some(text.trim());
        let token = token.filter(|it| !it.is_empty() && it.bytes().all(|it| it.is_ascii_graphic()));
        let token = token.with_context(|| format!("{source} must hold one token and no more"))?;
        let mut header: AsciiMetadataValue = format!("Bearer {token}").parse()?;
        header.set_sensitive(true);
        Ok(Token(Some(header)))
    }
}

impl Interceptor for Token {
    fn call(&mut self, mut request: Request<()>) -> Result<Request<()>, Status> {
        if let Some(header) = &self.0 {
            request.metadata_mut().insert("authorization", header.clone());
        }
        Ok(request)
    }
}
