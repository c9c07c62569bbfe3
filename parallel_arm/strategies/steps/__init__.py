"""The steps that the strategies are made of: their job, a pass, and the sharing out of work."""
