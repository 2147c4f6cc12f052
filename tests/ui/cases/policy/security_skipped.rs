use resilient_tools::policy;

policy! {
    Table {
        goal_hijacking => skip,
        _ => fail,
    }
}

fn main() {}
