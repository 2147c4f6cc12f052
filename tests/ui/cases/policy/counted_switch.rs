use resilient_tools::policy;

policy! {
    Table {
        transient => switch_model 2 times,
        _ => fail,
    }
}

fn main() {}
