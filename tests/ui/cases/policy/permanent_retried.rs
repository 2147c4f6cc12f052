use resilient_tools::policy;

policy! {
    Table {
        not_found => fixed(1s) 2 times,
        _ => fail,
    }
}

fn main() {}
