use resilient_tools::policy;

policy! { Table = "policies/none.policy" }

fn main() {}
