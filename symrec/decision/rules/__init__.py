"""The kinds of rule. Each subpackage holds a rule, its derivation and its lowering."""
