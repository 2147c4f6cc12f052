use resilient_tools::policy;

policy! {
    Table {
        transient => retry 0 times,
        _ => fail,
    }
}

fn main() {}
