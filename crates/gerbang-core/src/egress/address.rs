//! Which addresses are on the open internet, by IANA's registries of special-purpose addresses.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

const SPECIAL_V4: [([u8; 4], u32); 16] = [
    ([0, 0, 0, 0], 8),
    ([10, 0, 0, 0], 8),
    ([100, 64, 0, 0], 10),
    ([127, 0, 0, 0], 8),
    // Not in the registry: on Azure it is the machine's own host.
    ([168, 63, 129, 16], 32),
    ([169, 254, 0, 0], 16),
    ([172, 16, 0, 0], 12),
    ([192, 0, 0, 0], 24),
    ([192, 0, 2, 0], 24),
    ([192, 88, 99, 0], 24),
    ([192, 168, 0, 0], 16),
    ([198, 18, 0, 0], 15),
    ([198, 51, 100, 0], 24),
    ([203, 0, 113, 0], 24),
    ([224, 0, 0, 0], 4),
    ([240, 0, 0, 0], 4),
];
const GLOBAL_UNICAST: ([u16; 2], u32) = ([0x2000, 0], 3);
const NAT64: ([u16; 2], u32) = ([0x64, 0xff9b], 96);
/// Protocol assignments with Teredo, documentation, 6to4, and more documentation.
const SPECIAL_V6: [([u16; 2], u32); 4] =
    [([0x2001, 0], 23), ([0x2001, 0xdb8], 32), ([0x2002, 0], 16), ([0x3fff, 0], 20)];

pub fn is_public(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(address) => {
            !SPECIAL_V4.iter().any(|(net, bits)| (address.to_bits() ^ u32::from_be_bytes(*net)) >> (32 - bits) == 0)
        }
        // On a network without IPv4, every IPv4 site has such an address.
        IpAddr::V6(address) if is_in(address, NAT64) => is_public(Ipv4Addr::from_bits(address.to_bits() as u32).into()),
        IpAddr::V6(address) => is_in(address, GLOBAL_UNICAST) && !SPECIAL_V6.iter().any(|net| is_in(address, *net)),
    }
}

fn is_in(address: Ipv6Addr, ([a, b], bits): ([u16; 2], u32)) -> bool {
    (address.to_bits() ^ Ipv6Addr::new(a, b, 0, 0, 0, 0, 0, 0).to_bits()) >> (128 - bits) == 0
}
