//! Who has a token, and their connections to the routers.

use std::collections::BTreeMap;
use std::path::Path;
use std::{env, fs, process};

use railstock_client::{Call, Client, Credentials, Error};
use railstock_router::Tokens;
use rand::rng;
use rand::seq::IndexedRandom;
use tonic::transport::Channel;

use crate::simulator::agent::calls::ask_clients;

/// A planted bug: the routers know of no cap on holds.
pub(in crate::simulator) const NO_CAPS: &str = "no-caps";
/// A planted bug: the routers take the onlooker for no seller, and so show it everything.
pub(in crate::simulator) const NAMELESS_SELLER: &str = "nameless-seller";

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Caller {
    role: &'static str,
    pub(super) name: &'static str,
    pub(super) holds: Option<usize>,
    rate: Option<u32>,
}

const fn caller(role: &'static str, name: &'static str) -> Caller {
    Caller { role, name, holds: None, rate: None }
}

/// It never books.
const ONLOOKER: Caller = caller("trade", "onlooker");
pub(super) const SELLERS: [Caller; 4] = [
    Caller { holds: Some(2), ..caller("trade", "alpha") },
    Caller { holds: Some(3), rate: Some(8), ..caller("trade", "beta") },
    caller("trade", "gamma"),
    ONLOOKER,
];
pub(super) const STAFF: Caller = caller("staff", "auditor");
const OPERATORS: [Caller; 2] = [caller("operate", "ann"), caller("operate", "bo")];

fn everyone() -> impl Iterator<Item = Caller> {
    SELLERS.into_iter().chain([STAFF]).chain(OPERATORS)
}

impl Caller {
    /// One that books.
    pub(super) fn any_seller() -> Caller {
        *SELLERS[..SELLERS.len() - 1].choose(&mut rng()).unwrap()
    }

    pub(super) fn any_operator() -> Caller {
        *OPERATORS.choose(&mut rng()).unwrap()
    }

    pub(super) fn named(name: &str) -> Caller {
        everyone().find(|it| it.name == name).unwrap()
    }

    fn token(self) -> String {
        format!("{:0<24}", self.name)
    }

    fn line(self, bug: &str) -> String {
        let name = Some(self.name).filter(|_| !(self == ONLOOKER && bug == NAMELESS_SELLER));
        let settings = [
            name.map(|it| format!(" name={it}")),
            self.holds.filter(|_| bug != NO_CAPS).map(|it| format!(" holds={it}")),
            self.rate.map(|it| format!(" rate={it}")),
        ];
        let settings = String::from_iter(settings.into_iter().flatten());
        format!("{} {}{settings}\n", self.role, self.token())
    }
}

/// The routers read a real file. It never changes for them, since other seeds only put the same
/// text in its place, and do so in one step.
pub(in crate::simulator) fn tokens() -> Tokens {
    let bug = env::var("SIM_BUG").unwrap_or_default();
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR"));
    let [draft, file] = [process::id().to_string(), format!("simulator{bug}")]
        .map(|name| folder.join(name + ".tokens"));
    fs::create_dir_all(folder).unwrap();
    fs::write(&draft, String::from_iter(everyone().map(|it| it.line(&bug)))).unwrap();
    fs::rename(draft, &file).unwrap();
    Tokens::open(file).unwrap()
}

/// For each caller's name, a client of each router.
#[derive(Default)]
pub(super) struct Routers(BTreeMap<&'static str, Vec<Client>>);

impl Routers {
    pub(super) fn new(channels: &[Channel]) -> Routers {
        let clients = |caller: Caller| {
            let credentials = Credentials::default().with_token(&caller.token()).unwrap();
            let client = |it: &Channel| Client::over([it.clone()], credentials.clone()).unwrap();
            (caller.name, channels.iter().map(|it| client(it).with_retries(0)).collect())
        };
        Routers(everyone().map(clients).collect())
    }

    pub(super) fn of(&self, caller: Caller) -> &[Client] {
        &self.0[caller.name]
    }

    pub(super) async fn call<C: Call + Clone>(
        &self,
        caller: Caller,
        request: C,
    ) -> Result<C::Response, String> {
        self.ask(caller, async |client| client.call(request.clone()).await).await
    }

    pub(super) async fn ask<T>(
        &self,
        caller: Caller,
        call: impl AsyncFn(&Client) -> Result<T, Error>,
    ) -> Result<T, String> {
        ask_clients(self.of(caller), call).await
    }
}
