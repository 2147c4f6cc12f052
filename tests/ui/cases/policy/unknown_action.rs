use resilient_tools::policy;

policy! {
    Table {
        timeout => retry then hand_off,
        _ => fail,
    }
}

fn main() {}
