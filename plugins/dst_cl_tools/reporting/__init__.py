"""From finished runs to statistics, tables and a page of plots."""
