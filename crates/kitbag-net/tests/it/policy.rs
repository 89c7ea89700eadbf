//! Addresses are only classified here. The wiring is tested by forbidding loopback.

use kitbag_core::ErrorCode;
use kitbag_net::{AddressClass, AddressPolicy, Net, NetConfig};
use kitbag_testkit::http::{HttpServer, Reply};

use crate::get;

#[test]
fn each_address_has_its_class_however_it_is_wrapped() {
    let classes = [
        (AddressClass::Loopback, "127.0.0.1 127.9.9.9 ::1 ::ffff:127.0.0.1 ::127.0.0.1 2002:7f00:1::"),
        (
            AddressClass::Private,
            "10.0.0.1 172.16.0.1 172.31.9.9 192.168.1.1 100.64.0.1 fd12::1 64:ff9b::a00:1",
        ),
        (AddressClass::Public, "203.0.113.1 172.32.0.1 100.128.0.1 2001:db8::1 ::ffff:203.0.113.1"),
        (
            AddressClass::Special,
            "169.254.169.254 ::ffff:169.254.169.254 2001::5601:5601 fd00:ec2::254 100.100.100.200",
        ),
        (AddressClass::Special, "0.0.0.0 :: fe80::1 ff02::1 224.0.0.1 255.255.255.255"),
    ];
    for (class, addresses) in classes {
        for address in addresses.split(' ').map(|it| it.parse().unwrap()) {
            assert_eq!(AddressClass::of(address), class, "{address}");
            assert_eq!(AddressPolicy::default().allows(address), class != AddressClass::Special);
        }
    }
}

#[test]
fn an_operator_denies_classes_and_ranges() {
    let policy: AddressPolicy = "Private, 203.0.113.0/25,2001:db8::1".parse().unwrap();
    let addresses = ["10.0.0.1", "::ffff:203.0.113.9", "2001:db8::1", "203.0.113.200", "::1"];
    assert_eq!(addresses.map(|it| policy.allows(it.parse().unwrap())), [false, false, false, true, true]);
    let error =
        NetConfig::from_vars(|name| (name == "KITBAG_NET_DENY").then(|| "privat".into())).unwrap_err();
    assert!(error.message().contains("KITBAG_NET_DENY") && error.message().contains("`privat`"));
}

#[tokio::test]
async fn a_denied_address_is_not_dialled_by_any_spelling_or_name() {
    let server = HttpServer::start(|_| Reply::status(200));
    let net = Net::new(NetConfig::default().with_policy("loopback".parse().unwrap()));
    for host in ["127.0.0.1", "2130706433", "0x7f.1", "[::ffff:127.0.0.1]", "localhost", "app.localhost"] {
        let request = get(&format!("http://{host}:{}/", server.address().port()));
        assert_eq!(net.send(request).await.unwrap_err().code(), ErrorCode::AddressRefused, "{host}");
    }
    assert!(server.requests().is_empty());
}
