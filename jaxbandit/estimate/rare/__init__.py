"""What importance sampling is made of: ways of failing, a mixture of them, its fit, and pilot trials that audit it."""
