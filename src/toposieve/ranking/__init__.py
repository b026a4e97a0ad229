"""How probable each submodel and each hypothesis is: by evidence, or by AIC and its kin."""
