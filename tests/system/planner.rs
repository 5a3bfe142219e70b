//! `railstock plan`, on invented sales through the public API. docs/planner.md has the figures.

mod market;
mod railway;
mod trial;

use std::fs;
use std::process::Stdio;

use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use self::market::{Market, Shape};
use self::railway::Railway;
use self::trial::{Control, Trial};
use crate::support::{DeadAddress, eventually, railstock};

fn market(shape: Shape, load: f64, seed: u64) -> Market {
    Market { shape, seats: 600, load, silent: 0.2, retries: 4, seed }
}

#[tokio::test]
async fn the_planner_fills_a_crowded_train_and_does_no_harm_to_others() {
    let trial = |load, surprise| Trial {
        market: market(Shape::Even, load, 1),
        surprise,
        control: Control::Current,
    };
    let trials = [trial(1.5, 1.0), trial(0.75, 2.0), trial(1.5, 0.5), trial(0.8, 1.0)];
    let scores = trial::run(&trials, 2, 1).await;
    for crowded in &scores[..2] {
        assert!(crowded.planned >= 0.95 * crowded.hindsight, "{scores:#?}");
        assert!(crowded.planned >= 1.03 * crowded.unplanned, "{scores:#?}");
    }
    for quiet in &scores[2..] {
        assert!(quiet.planned >= 0.99 * quiet.unplanned, "{scores:#?}");
    }
}

#[tokio::test]
#[ignore = "it takes minutes, and prints the table in docs/planner.md"]
async fn planner_figures() {
    use Control::{Current, Once};
    use Shape::*;
    const TRAINS: usize = 5;
    let cases = [
        (Even, 1.5, 1.0, 0.2, Current),
        (Bottleneck, 1.5, 1.0, 0.2, Current),
        (Capital, 1.5, 1.0, 0.2, Current),
        (ShortFirst, 1.5, 1.0, 0.2, Current),
        (LongFirst, 1.5, 1.0, 0.2, Current),
        (Even, 1.5, 1.0, 1.0, Current),
        (Even, 2.5, 1.0, 0.2, Current),
        (Even, 0.8, 1.0, 0.2, Current),
        (Even, 1.5, 0.5, 0.2, Current),
        (ShortFirst, 1.5, 0.5, 0.2, Current),
        (Even, 1.5, 1.0 / 1.5, 0.2, Current),
        (Even, 0.75, 2.0, 0.2, Current),
        (Even, 1.5, 1.5, 0.2, Current),
        (Even, 1.5, 1.0, 0.2, Once),
        (Even, 1.5, 0.5, 0.2, Once),
    ];
    let trials = cases.iter().flat_map(|&(shape, load, surprise, silent, control)| {
        let market = move |seed| Market { silent, ..market(shape, load, seed) };
        // The planner was tuned on lower seeds.
        (101..101 + TRAINS as u64).map(move |seed| Trial {
            market: market(seed),
            surprise,
            control,
        })
    });
    let scores = trial::run(&Vec::from_iter(trials), 3, 2).await;

    println!(
        "Shape       Usual  This week  Silent  Planned  Unplanned  Planner   Gain  Worst  Updates"
    );
    for ((shape, load, surprise, silent, control), scores) in
        cases.iter().zip(scores.chunks(TRAINS))
    {
        let sum = |of: fn(&trial::Score) -> f64| scores.iter().map(of).sum::<f64>();
        let [hindsight, unplanned, planned] =
            [sum(|it| it.hindsight), sum(|it| it.unplanned), sum(|it| it.planned)];
        let worst = scores.iter().map(|it| it.planned / it.unplanned).fold(f64::MAX, f64::min);
        println!(
            "{:11} {load:5.2} {:10.2} {:6.0}%  {:7} {:9.1}% {:7.1}% {:+5.1}% {:+5.1}% {:8.0}",
            format!("{shape:?}"),
            load * surprise,
            silent * 100.0,
            format!("{control:?}"),
            unplanned / hindsight * 100.0,
            planned / hindsight * 100.0,
            (planned / unplanned - 1.0) * 100.0,
            (worst - 1.0) * 100.0,
            sum(|it| it.updates as f64) / TRAINS as f64,
        );
        if *control == Current {
            assert!(planned >= 0.99 * unplanned, "the planner did harm");
        }
    }
}

/// A railway whose train T0 has been crowded for three weeks, soon after the fourth went on sale.
async fn crowded_railway() -> Railway {
    let market = Market { seats: 120, ..market(Shape::Bottleneck, 2.5, 1) };
    let mut railway = Railway::open(&["T0".to_owned()], market.seats).await;
    for week in 0..3 {
        let parties = market.week(week, 1.0);
        for (before, hours) in [(market::SALE_HOURS, 120.0), (120.0, 48.0), (48.0, 6.0)] {
            railway.go_to(week, hours).await;
            railway.sell("T0", week, trial::asking(&parties, before, hours)).await;
        }
    }
    railway.go_to(3, 160.0).await;
    let parties = market.week(3, 1.0);
    railway.sell("T0", 3, trial::asking(&parties, market::SALE_HOURS, 160.0)).await;
    railway
}

#[tokio::test]
async fn staff_read_apply_override_and_remove_the_planners_rules() {
    let (railway, date) = (crowded_railway().await, railway::date(3));
    let command = |line: &str| railway.command(&line.replace("DAY", &date));
    let rules = || {
        let run = command("run T0 DAY --json").json();
        run["run"]["rules"].as_array().cloned().unwrap_or_default()
    };
    let plan =
        |flags: &str| command(&format!("plan T0 DAY --json{flags}")).json()["plans"][0].clone();

    let shown = command("plan T0 DAY").success();
    assert!(shown.contains("forecast from 3 earlier runs") && shown.contains("--apply"), "{shown}");
    assert_eq!(rules().len(), 0);
    let advised = plan("")["cars"][0]["addCar"].as_str().unwrap().to_owned();
    assert!(shown.contains(&advised), "{shown}");
    command(&format!("run T0 DAY --dry-run --add-car {advised}")).success();

    // A block of a whole car reaches the planner as a number of places.
    let unblocked = plan("")["valueWith"].as_f64().unwrap();
    command("run T0 DAY --block crew,car=1").success();
    assert!(plan("")["valueWith"].as_f64().unwrap() < 0.8 * unblocked);
    command("run T0 DAY --delete-rule crew --reserve tour,count=5,class=second,product=tour")
        .success();

    assert_eq!(plan(" --apply")["isApplied"], true);
    assert_eq!(plan(" --apply")["isApplied"], false);
    assert!(command("plan T9 DAY").failure().contains("UNKNOWN_TRAIN"));
    let history = command("run T0 DAY --history").success();
    assert!(history.contains("planner: the rest of the sale should bring"), "{history}");
    let closed = rules().into_iter().find(|rule| rule["quota"]["max"] == 0).unwrap();
    let ends = ["origins", "destinations"].map(|it| closed["quota"]["rides"][it][0].clone());
    let [from, to] = ends.map(|id| id.as_str().unwrap().to_owned());
    let book = format!("book T0 {from} {to} DAY --class second");
    assert!(command(&book).failure().contains("QUOTA_REACHED"));
    command(&format!("{book} --product tour")).success();

    let values = railway.file("values.csv");
    fs::write(&values, "origin,destination,value\r\nAsh,Larch,9\r\nAsh,Lurch,9\r\n").unwrap();
    let misspelt = command(&format!("plan T0 DAY --values {values}")).failure();
    assert!(misspelt.contains("line 3") && misspelt.contains("Lurch"), "{misspelt}");
    fs::write(&values, format!("origin,destination,value\n{from},{to},900\nash,larch,9\n"))
        .unwrap();
    assert_eq!(plan(&format!(" --values {values}"))["measure"], "values");

    command(&format!("run T0 DAY --quota manual-1,max=999,from={from},to={to}")).success();
    command("plan T0 DAY --apply").success();
    command(&book).success();
    assert!(rules().len() > 2);
    command("plan T0 DAY --remove").success();
    assert_eq!(Vec::from_iter(rules().iter().map(|it| &it["name"])), ["tour", "manual-1"]);
}

#[tokio::test]
async fn a_running_planner_outlives_its_router_and_leaves_a_run_to_staff() {
    let mut railway = crowded_railway().await;
    let (date, log) = (railway::date(3), railway.file("log"));
    let has_rules = |railway: &Railway| {
        railway.command(&format!("run T0 {date}")).success().contains("planner-")
    };

    // A restart changes the router's port, so the planner calls one that stays.
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let mut command = railstock(&["plan", "Gone,T?", "--days", "7", "--apply", "--every", "1s"]);
    command.args(["--addr", &listener.local_addr().unwrap().to_string()]);
    command.stdout(Stdio::null()).stderr(fs::File::create(&log).unwrap());
    let _planner = tokio::process::Command::from(command).kill_on_drop(true).spawn().unwrap();
    let (router, target) = watch::channel(railway.addr().to_owned());
    let _forwarder = AbortOnDropHandle::new(tokio::spawn(forward(listener, target)));
    eventually("it has set rules", async || has_rules(&railway).then_some(())).await;
    let has_logged = |text| fs::read_to_string(&log).unwrap().contains(text).then_some(());
    eventually("it has named the unknown train", async || has_logged("Gone on")).await;

    let dead = DeadAddress::new();
    router.send_replace(dead.addr.clone());
    railway.go_to(3, 159.0).await;
    eventually("it has noticed the outage", async || has_logged("Trying again")).await;
    railway.command(&format!("run T0 {date} --quota manual,max=9999")).success();
    router.send_replace(railway.addr().to_owned());
    eventually("it has deleted its rules", async || (!has_rules(&railway)).then_some(())).await;
}

async fn forward(listener: TcpListener, target: watch::Receiver<String>) {
    while let Ok((mut client, _)) = listener.accept().await {
        let addr = target.borrow().clone();
        tokio::spawn(async move {
            tokio::io::copy_bidirectional(&mut client, &mut TcpStream::connect(addr).await?).await
        });
    }
}
