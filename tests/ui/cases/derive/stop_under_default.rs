use resilient_tools::{Classify, Stop};

#[derive(Classify)]
#[kind(server_error)]
enum Defaulted {
    Down,
    Stopped(Stop),
}

#[derive(Classify)]
enum Unmarked {
    Stopped(Box<resilient_tools::Stop>),
}

#[derive(Classify)]
#[kind(transparent)]
enum Fine {
    Stopped(Stop),
}

fn main() {}
