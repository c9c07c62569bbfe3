"""Association rules: how they are generated, measured, filtered and ranked. All of it is serial."""
