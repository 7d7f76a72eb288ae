import AuthForm from "@/components/AuthForm";
import Field from "@/components/Field";
import { auth } from "@/lib/auth";

export default function SignIn() {
  return (
    <AuthForm
      title="Welcome back"
      action="Sign in"
      other={{ question: "New here?", label: "Create an account", to: "/sign-up" }}
      submit={(field) => auth.signIn.email({ email: field("email"), password: field("password") })}
    >
      <Field label="E-mail" name="email" type="email" autoComplete="email" required />
      <Field label="Password" name="password" type="password" autoComplete="current-password" required />
    </AuthForm>
  );
}
