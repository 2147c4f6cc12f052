use resilient_tools::policy;

policy! { pub Table }

fn main() {}
