//! Generates the gRPC code with `protox`, so that a build needs no `protoc`.

use std::error::Error;
use std::path::PathBuf;
use std::{env, fs};

use prost::Message;

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo:rerun-if-changed=railstock");
    println!("cargo:rerun-if-changed=released");

    let public = protox::compile(protos_in("railstock/v1")?, ["."])?;
    let out = PathBuf::from(env::var("OUT_DIR")?);
    fs::write(out.join("descriptors.bin"), public.encode_to_vec())?;
    tonic_prost_build::configure().compile_fds(public)?;

    fs::create_dir_all(out.join("released"))?;
    let released = Message::decode(&*fs::read("released/v1.binpb")?)?;
    tonic_prost_build::configure().out_dir(out.join("released")).compile_fds(released)?;

    fs::create_dir_all(out.join("serving"))?;
    let mut serving = tonic_prost_build::configure()
        .out_dir(out.join("serving"))
        .build_client(false)
        .extern_path(".railstock.v1", "crate::api");
    for message in [
        "SearchRequest",
        "SearchResponse",
        "GetAvailabilityRequest",
        "GetAvailabilityResponse",
        "BatchGetAvailabilityRequest",
        "BatchGetAvailabilityResponse",
        "GetSeatMapRequest",
        "GetSeatMapResponse",
        "BookRequest",
        "BookResponse",
        "BatchBookRequest",
        "BatchBookResponse",
        "BookJourneyRequest",
        "JoinWaitlistRequest",
        "WatchBookingsResponse",
        "ExchangeRequest",
        "ExchangeResponse",
    ] {
        serving =
            serving.extern_path(format!(".railstock.v1.{message}"), "crate::serving::Encoded");
    }
    serving.compile_fds(protox::compile(["railstock/v1/inventory.proto"], ["."])?)?;

    let internal = protox::compile(protos_in("railstock/internal/v1")?, ["."])?;
    tonic_prost_build::configure()
        .bytes(".")
        // Rare and large, in messages that are moved about by the million.
        .boxed(".railstock.internal.v1.Write.plan")
        .boxed(".railstock.internal.v1.Answer.plan")
        .boxed(".railstock.internal.v1.Answer.kind.overview")
        .boxed(".railstock.internal.v1.Answer.kind.updated")
        .boxed(".railstock.internal.v1.Write.kind.update")
        .boxed(".railstock.internal.v1.Read.kind.find")
        .compile_fds(internal)?;
    Ok(())
}

fn protos_in(folder: &str) -> std::io::Result<Vec<PathBuf>> {
    let mut paths = fs::read_dir(folder)?
        .map(|entry| Ok(entry?.path()))
        .collect::<std::io::Result<Vec<_>>>()?;
    paths.sort();
    Ok(paths)
}
