"""Roots, quadrature and antiderivatives."""
