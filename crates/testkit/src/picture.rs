//! Makes a real PNG of any size.

/// Returns a black PNG of `width` by `height` pixels. It stays small even when it is huge.
pub fn png_of(width: u32, height: u32) -> Vec<u8> {
    // Each row is a filter byte and one bit for each pixel.
    let zeros = (1 + u64::from(width.div_ceil(8))) * u64::from(height);
    let header = [&width.to_be_bytes()[..], &height.to_be_bytes(), &[1, 0, 0, 0, 0]].concat();
    let mut png = b"\x89PNG\r\n\x1a\n".to_vec();
    for (name, data) in [(b"IHDR", header), (b"IDAT", deflated(zeros)), (b"IEND", vec![])] {
        let chunk = [&name[..], &data].concat();
        png.extend((data.len() as u32).to_be_bytes());
        png.extend(&chunk);
        png.extend(crc(&chunk).to_be_bytes());
    }
    png
}

/// Returns a zlib stream of `zeros` zero bytes, in one block with the fixed codes.
fn deflated(zeros: u64) -> Vec<u8> {
    const START: &str = "110";
    const ZERO: &str = "00110000";
    const REPEAT_258: &str = "1100010100000";
    const END: &str = "0000000";
    let rest = usize::try_from(zeros).unwrap().checked_sub(1).expect("an image has a row");
    let bits = [START, &ZERO.repeat(1 + rest % 258), &REPEAT_258.repeat(rest / 258), END].concat();
    let packed =
        bits.as_bytes().chunks(8).map(|it| it.iter().rfold(0, |byte, bit| byte << 1 | bit & 1));
    let adler = ((zeros % 65_521) as u32) << 16 | 1;
    [0x78, 0x01].into_iter().chain(packed).chain(adler.to_be_bytes()).collect()
}

fn crc(bytes: &[u8]) -> u32 {
    let shift = |crc: u32, _| (crc >> 1) ^ ((crc & 1) * 0xedb8_8320);
    !bytes.iter().fold(!0, |crc, byte| (0..8).fold(crc ^ u32::from(*byte), shift))
}
