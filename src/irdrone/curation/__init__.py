"""Tools for whole datasets: auditing, splitting, converting, downloading and synthesising."""
