@id("never-a-fourth-refund")
forbid (principal, action == Action::"billing/refund", resource)
when { context.history.count > 2 };

@id("a-person-sees-every-refund-over-50")
forbid (principal, action == Action::"billing/refund", resource)
when { context.input.amount.greaterThan(decimal("50.0")) }
unless { principal.approved };
