use resilient_tools::resilient;

struct Invoice;

#[resilient(write, idempotency_key = invoice)]
fn not_serializable(invoice: &Invoice) -> Result<(), String> {
    Ok(())
}

#[resilient(write, idempotency_key = "invoice")]
fn quoted(invoice: u64) -> Result<u64, String> {
    Ok(invoice)
}

#[resilient(write, retry = "fixed(1s)", idempotency_key = invoice)]
fn named_but_not_idempotent(invoice: u64) -> Result<u64, String> {
    Ok(invoice)
}

#[resilient(write, idempotency_key = "invoice-{invoice}")]
fn quoted_like_a_format_string(invoice: u64) -> Result<u64, String> {
    Ok(invoice)
}

#[resilient(write, idempotency_key = "order.id")]
fn quoted_field(order: (u64, u64)) -> Result<u64, String> {
    Ok(order.0)
}

// No error: a constant that names no argument is an effect that is meant to happen once.
#[resilient(write, idempotency_key = "migrate-invoices")]
fn constant(invoice: u64) -> Result<u64, String> {
    Ok(invoice)
}

fn main() {}
