"""What people do with the gate: enrol, write RFCs, approve them and see their state."""
