// A support agent that refunds up to 50 alone, up to 500 with approval, and at
// most three times in a task.

@id("look-up-orders")
permit (principal, action == Action::"billing/get_order", resource);

@id("small-refunds")
permit (principal in Role::"refunder", action == Action::"billing/refund", resource)
when { context.input.amount.lessThanOrEqual(decimal("50.0")) };

@id("large-refunds-ask")
permit (principal in Role::"refunder", action == Action::"billing/refund", resource)
when { context.input.amount.lessThanOrEqual(decimal("500.0")) && principal.approved };

@id("positive-amounts")
@reason("invalid_amount")
forbid (principal, action == Action::"billing/refund", resource)
unless { context.input.amount.greaterThan(decimal("0.0")) };

// count is how often this action was allowed before, in this task.
@id("three-refunds-a-task")
@reason("budget_spent")
@advice("Hand the ticket to a person.")
forbid (principal, action == Action::"billing/refund", resource)
when { context.history.count >= 3 };
