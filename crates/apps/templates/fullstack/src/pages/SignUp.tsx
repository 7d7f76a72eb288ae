import AuthForm from "@/components/AuthForm";
import Field from "@/components/Field";
import { auth } from "@/lib/auth";

export default function SignUp() {
  return (
    <AuthForm
      title="Create your account"
      action="Create account"
      other={{ question: "Already have an account?", label: "Sign in", to: "/sign-in" }}
      submit={(field) => auth.signUp.email({ name: field("name"), email: field("email"), password: field("password") })}
    >
      <Field label="Name" name="name" autoComplete="name" maxLength={100} required />
      <Field label="E-mail" name="email" type="email" autoComplete="email" required />
      <Field
        label="Password"
        hint="At least 8 characters."
        name="password"
        type="password"
        autoComplete="new-password"
        minLength={8}
        required
      />
    </AuthForm>
  );
}
