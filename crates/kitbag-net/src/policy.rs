//! Which addresses may be dialled.

use std::{
    fmt,
    net::{IpAddr, Ipv4Addr, Ipv6Addr},
    str::FromStr,
};

use ipnet::IpNet;
use kitbag_core::{Error, ErrorCode, Remedy, Result};

/// The cloud metadata addresses that are outside the link-local ranges. They serve a machine's own credentials.
const METADATA: [IpAddr; 6] = [
    IpAddr::V4(Ipv4Addr::new(100, 100, 100, 200)),
    IpAddr::V4(Ipv4Addr::new(168, 63, 129, 16)),
    IpAddr::V4(Ipv4Addr::new(192, 0, 0, 192)),
    IpAddr::V6(Ipv6Addr::new(0xfd00, 0xec2, 0, 0, 0, 0, 0, 0x254)),
    IpAddr::V6(Ipv6Addr::new(0xfd00, 0xec2, 0, 0, 0, 0, 0, 0x23)),
    IpAddr::V6(Ipv6Addr::new(0xfd20, 0xce, 0, 0, 0, 0, 0, 0x254)),
];

/// The kind of network that an address leads to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum AddressClass {
    /// This machine.
    Loopback,
    /// A range that is not routed on the internet.
    Private,
    /// The internet.
    Public,
    /// Link-local, cloud metadata, unspecified, multicast or reserved. No policy allows these.
    Special,
}

impl AddressClass {
    /// The class of `address`. An IPv6 address that embeds an IPv4 address has the class of the embedded address.
    pub fn of(address: IpAddr) -> Self {
        match embedded_ipv4(address) {
            address if METADATA.contains(&address) => Self::Special,
            IpAddr::V4(address) => match address.octets() {
                [127, ..] => Self::Loopback,
                [0 | 224..=255, ..] | [169, 254, ..] => Self::Special,
                [10, ..] | [172, 16..=31, ..] | [192, 168, ..] => Self::Private,
                [100, 64..=127, ..] | [198, 18..=19, ..] | [192, 0, 0, _] => Self::Private,
                _ => Self::Public,
            },
            IpAddr::V6(address) if address.is_loopback() => Self::Loopback,
            IpAddr::V6(address) => match address.segments() {
                [0xfe80..=0xfebf | 0xff00..=0xffff, ..] => Self::Special,
                [0xfc00..=0xfdff | 0xfec0..=0xfeff, ..] | [0x64, 0xff9b, 1, ..] => Self::Private,
                _ => Self::Public,
            },
        }
    }
}

impl fmt::Display for AddressClass {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Loopback => "loopback",
            Self::Private => "private",
            Self::Public => "public",
            Self::Special => "link-local, metadata or reserved",
        })
    }
}

/// The IPv4 address embedded in a mapped, compatible, translated, NAT64, 6to4 or Teredo address. Any other address is
/// returned unchanged.
fn embedded_ipv4(address: IpAddr) -> IpAddr {
    let IpAddr::V6(v6) = address else { return address };
    let (high, low) = match v6.segments() {
        [0, 0, 0, 0, 0, 0, 0, 1] => return address,
        [0, 0, 0, 0, 0, 0 | 0xffff, high, low]
        | [0, 0, 0, 0, 0xffff, 0, high, low]
        | [0x64, 0xff9b, 0, 0, 0, 0, high, low]
        | [0x2002, high, low, ..] => (high, low),
        [0x2001, 0, .., high, low] => (!high, !low),
        _ => return address,
    };
    Ipv4Addr::from(u32::from(high) << 16 | u32::from(low)).into()
}

/// What may be dialled. The default allows everything but [`AddressClass::Special`].
///
/// It is parsed from a list of what else to deny, such as `loopback, private, 203.0.113.0/24`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct AddressPolicy {
    classes: Vec<AddressClass>,
    ranges: Vec<IpNet>,
}

impl AddressPolicy {
    /// Denies a class as well.
    #[must_use]
    pub fn deny(mut self, class: AddressClass) -> Self {
        self.classes.push(class);
        self
    }

    /// Whether `address` may be dialled.
    pub fn allows(&self, address: IpAddr) -> bool {
        let class = AddressClass::of(address);
        let contains_address =
            |range: &IpNet| range.contains(&address) || range.contains(&embedded_ipv4(address));
        class != AddressClass::Special
            && !self.classes.contains(&class)
            && !self.ranges.iter().any(contains_address)
    }

    pub(crate) fn check(&self, address: IpAddr) -> Result<()> {
        if self.allows(address) {
            return Ok(());
        }
        let class = AddressClass::of(address);
        let message = format!("the address policy does not allow {address}, a {class} address");
        let error = Error::new(ErrorCode::AddressRefused, message);
        Err(match class {
            AddressClass::Special => {
                error.with_hint("use the service's own address; for this machine that is 127.0.0.1")
            }
            _ => error.with_remedy(Remedy::AllowAddress),
        })
    }
}

impl FromStr for AddressPolicy {
    type Err = Error;

    fn from_str(denied: &str) -> Result<Self> {
        let mut policy = Self::default();
        for entry in denied.split([',', ' ']).filter(|entry| !entry.is_empty()) {
            match entry.to_ascii_lowercase().as_str() {
                "loopback" => policy.classes.push(AddressClass::Loopback),
                "private" => policy.classes.push(AddressClass::Private),
                "public" => policy.classes.push(AddressClass::Public),
                range => policy.ranges.push(
                    range.parse().or_else(|_| range.parse::<IpAddr>().map(IpNet::from)).map_err(|_| {
                        Error::new(ErrorCode::Usage, format!("`{entry}` is no class or range of addresses"))
                            .with_hint("list `loopback`, `private`, `public` or ranges such as `10.0.0.0/8`")
                    })?,
                ),
            }
        }
        Ok(policy)
    }
}
