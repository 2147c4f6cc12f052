// After a mistake, the body still has the variable that `models` declares.

use resilient_tools::resilient;

#[resilient(timeuot = "1s", models(model = ["small", "large"]))]
async fn chat() -> std::io::Result<usize> {
    Ok(model.len())
}

fn main() {}
