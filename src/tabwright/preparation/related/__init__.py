"""From related tables to the steps that make their features: links, times of record, then summaries."""
