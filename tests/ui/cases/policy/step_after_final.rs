use resilient_tools::policy;

policy! {
    Table {
        transient => fallback then retry 2 times,
        _ => fail,
    }
}

fn main() {}
