//! Any response is classified. The input reads as one: a status, headers, a blank line, a body.

#![no_main]

use resilient_tools::{Classify, Fault};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let split = input.windows(2).position(|pair| pair == b"\n\n");
    let (head, body) = split.map_or((&[][..], input), |at| (&input[..at], &input[at + 2..]));
    let head = String::from_utf8_lossy(head);
    let mut lines = head.lines();
    let status = lines.next().and_then(|line| line.parse().ok()).unwrap_or(500);

    let of_response =
        Fault::from_http(status, lines.filter_map(|line| line.split_once(": ")), body);
    let of_text = String::from_utf8_lossy(body).into_owned().classify();
    for fault in [of_response, of_text] {
        assert!(fault.retry_after().is_none_or(|hint| !hint.is_zero()));
    }
});
