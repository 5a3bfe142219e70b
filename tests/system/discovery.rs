//! Reflection, in both the versions that tools ask for.

use prost::Message;
use prost_types::FileDescriptorProto;

use crate::support::Desk;

/// The two versions have the same messages, as different types.
macro_rules! reflection_test {
    ($name:ident, $version:ident) => {
        #[tokio::test]
        async fn $name() {
            use tonic_reflection::pb::$version::ServerReflectionRequest;
            use tonic_reflection::pb::$version::server_reflection_client::ServerReflectionClient;
            use tonic_reflection::pb::$version::server_reflection_request::MessageRequest;
            use tonic_reflection::pb::$version::server_reflection_response::MessageResponse;

            let desk = Desk::open();
            let ask = async |question| {
                let request = ServerReflectionRequest {
                    host: String::new(),
                    message_request: Some(question),
                };
                let mut client = ServerReflectionClient::new(desk.channel.clone());
                let answers = client.server_reflection_info(futures::stream::iter([request])).await;
                answers.unwrap().into_inner().message().await.unwrap().unwrap().message_response
            };

            let answer = ask(MessageRequest::ListServices(String::new())).await;
            let Some(MessageResponse::ListServicesResponse(list)) = answer else {
                panic!("not a list of services: {answer:?}")
            };
            assert_public(list.service.into_iter().map(|service| service.name).collect());

            let symbol = "railstock.v1.InventoryService".to_owned();
            let answer = ask(MessageRequest::FileContainingSymbol(symbol)).await;
            let Some(MessageResponse::FileDescriptorResponse(files)) = answer else {
                panic!("not a file: {answer:?}")
            };
            assert_describes_inventory(&files.file_descriptor_proto[0]);
        }
    };
}

reflection_test!(reflection_v1_describes_the_public_api, v1);
reflection_test!(reflection_v1alpha_describes_the_public_api, v1alpha);

fn assert_public(mut services: Vec<String>) {
    services.retain(|name| !name.starts_with("grpc.reflection."));
    services.sort();
    let expected = [
        "grpc.health.v1.Health",
        "railstock.v1.ClusterService",
        "railstock.v1.InventoryService",
        "railstock.v1.OperationsService",
        "railstock.v1.TimetableService",
    ];
    assert_eq!(services, expected);
}

fn assert_describes_inventory(file: &[u8]) {
    let file = FileDescriptorProto::decode(file).unwrap();
    assert!(file.service[0].method.iter().any(|method| method.name() == "Book"));
    let comments = file.source_code_info.expect("comments").location;
    assert!(comments.iter().any(|location| location.leading_comments().contains("safe to retry")));
}
