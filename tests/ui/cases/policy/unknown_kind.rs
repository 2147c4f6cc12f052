use resilient_tools::policy;

policy! {
    Table {
        rate_limted => retry,
        _ => fail,
    }
}

fn main() {}
