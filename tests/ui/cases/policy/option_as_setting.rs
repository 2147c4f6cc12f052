use resilient_tools::policy;

policy! {
    Table {
        loop_guard = 3,
        _ => fail,
    }
}

fn main() {}
