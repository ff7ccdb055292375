"""Study designs, consensus and statistics over many comparisons."""
