use resilient_tools::policy;

policy! {
    Table {
        attempts = 3,
        attempts = 4,
        _ => fail,
    }
}

fn main() {}
