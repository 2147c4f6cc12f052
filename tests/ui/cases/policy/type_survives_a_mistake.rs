use resilient_tools::policy;

policy! {
    Table {
        timout => retry,
        _ => fail,
    }
}

fn uses_it(error: &std::io::Error) -> resilient_tools::Action {
    Table::decide(error).action()
}

fn main() {}
