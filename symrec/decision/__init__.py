"""Classification problems and decision rules, with their derivation steps and their lowering to programs."""
