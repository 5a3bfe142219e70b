//! The read-only web console: its files, which anyone may fetch, and its `data`, which takes the
//! same tokens as the calls that it mirrors.

mod bookings;
mod data;
mod earlier;
mod handler;
mod history;
mod plan;
mod run;

use std::sync::Arc;

use axum::http::header::{
    CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, REFERRER_POLICY, X_CONTENT_TYPE_OPTIONS,
};
use axum::middleware::map_response;
use axum::response::{IntoResponse, Response};
use axum::routing::get;

pub(crate) use self::handler::{Console, Planning};

/// Even if markup got into the page, it could run and load nothing.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'";

const SCRIPT: &str = "text/javascript; charset=utf-8";
const FILES: &[(&str, &str, &str)] = &[
    ("/", "text/html; charset=utf-8", include_str!("files/index.html")),
    ("/console.css", "text/css; charset=utf-8", include_str!("files/console.css")),
    ("/icon.svg", "image/svg+xml", include_str!("files/icon.svg")),
    ("/api.js", SCRIPT, include_str!("files/api.js")),
    ("/bookings.js", SCRIPT, include_str!("files/bookings.js")),
    ("/chart.js", SCRIPT, include_str!("files/chart.js")),
    ("/cluster.js", SCRIPT, include_str!("files/cluster.js")),
    ("/demand.js", SCRIPT, include_str!("files/demand.js")),
    ("/dom.js", SCRIPT, include_str!("files/dom.js")),
    ("/drawing.js", SCRIPT, include_str!("files/drawing.js")),
    ("/find.js", SCRIPT, include_str!("files/find.js")),
    ("/history.js", SCRIPT, include_str!("files/history.js")),
    ("/legs.js", SCRIPT, include_str!("files/legs.js")),
    ("/main.js", SCRIPT, include_str!("files/main.js")),
    ("/occupants.js", SCRIPT, include_str!("files/occupants.js")),
    ("/plan.js", SCRIPT, include_str!("files/plan.js")),
    ("/rule-text.js", SCRIPT, include_str!("files/rule-text.js")),
    ("/ruler.js", SCRIPT, include_str!("files/ruler.js")),
    ("/rules.js", SCRIPT, include_str!("files/rules.js")),
    ("/run.js", SCRIPT, include_str!("files/run.js")),
    ("/search.js", SCRIPT, include_str!("files/search.js")),
    ("/seats.js", SCRIPT, include_str!("files/seats.js")),
    ("/text.js", SCRIPT, include_str!("files/text.js")),
    ("/train.js", SCRIPT, include_str!("files/train.js")),
];

pub(crate) fn routes(console: Arc<Console>) -> axum::Router {
    let with_file = |routes: axum::Router, (path, kind, text): (_, &'static str, &'static str)| {
        routes.route(path, get(move || async move { ([(CONTENT_TYPE, kind)], text) }))
    };
    FILES.iter().copied().fold(data::routes(console), with_file).layer(map_response(harden))
}

async fn harden(response: Response) -> impl IntoResponse {
    let headers = [
        (CONTENT_SECURITY_POLICY, POLICY),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (REFERRER_POLICY, "no-referrer"),
        (CACHE_CONTROL, "no-store"),
    ];
    (headers, response)
}
