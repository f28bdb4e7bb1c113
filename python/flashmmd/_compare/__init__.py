"""`compare` looks at the pooled rows in many label-blind ways, and fuses those views in one test."""
