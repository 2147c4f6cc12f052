use resilient_tools::policy;

policy! {
    Table {
        auth | halted => skip,
        _ => fail,
    }
}

fn main() {}
