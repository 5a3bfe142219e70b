//! Connects to any one of a name's addresses, so that callers spread over the routers behind it.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;
use std::vec::IntoIter;

use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::dns::Name;
use rand::seq::SliceRandom;
use tower::util::BoxCloneSyncService;

/// The addresses share this, and it leaves time for TLS.
const TIMEOUT: Duration = Duration::from_secs(8);

type Resolver = BoxCloneSyncService<Name, IntoIter<SocketAddr>, io::Error>;

pub(crate) fn connector() -> HttpConnector<Resolver> {
    let resolver = tower::service_fn(|name: Name| async move {
        Ok(shuffled(tokio::net::lookup_host((name.as_str(), 0)).await?.collect()).into_iter())
    });
    let mut connector = HttpConnector::new_with_resolver(Resolver::new(resolver));
    connector.enforce_http(false);
    connector.set_nodelay(true);
    connector.set_connect_timeout(Some(TIMEOUT));
    connector
}

/// The system sorts them, and would give every caller the same. Its choice of IPv4 or IPv6 stands.
fn shuffled(mut addresses: Vec<SocketAddr>) -> Vec<SocketAddr> {
    let prefers_v4 = addresses.first().is_some_and(SocketAddr::is_ipv4);
    addresses.shuffle(&mut rand::rng());
    addresses.sort_by_key(|address| address.is_ipv4() != prefers_v4);
    addresses
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn any_address_of_the_preferred_family_may_come_first() {
        let all = ["127.0.0.1:1", "[::1]:1", "127.0.0.2:1"].map(|it| it.parse().unwrap());
        let orders = BTreeSet::from_iter((0..200).map(|_| shuffled(all.into())));
        assert_eq!(orders, [vec![all[0], all[2], all[1]], vec![all[2], all[0], all[1]]].into());
    }
}
