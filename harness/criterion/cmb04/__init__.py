"""CMB-0.4: concealed mappings, writes that the policy selects, a signed ledger, matched interventions."""
