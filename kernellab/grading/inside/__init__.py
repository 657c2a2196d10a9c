"""What runs in the sandbox, beside the student's code. The grader trusts nothing that comes from here."""
