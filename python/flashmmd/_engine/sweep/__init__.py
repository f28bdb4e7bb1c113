"""The sweep engine, which serves one column in time linear in the rows."""
