"""Human signatures: the trust root, what is signed, and which signed spec is in force."""
