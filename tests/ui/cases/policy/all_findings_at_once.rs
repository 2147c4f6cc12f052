use resilient_tools::policy;

policy! {
    Table {
        attempts = 0,
        timout => retry,
        auth => retry,
        security => fail,
        _ => fial,
    }
}

fn main() {}
