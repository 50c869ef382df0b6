//! Calls the runtime's routines for boxes and matrix products, once for a wave or workgroup.

use kernel_ir::{Bulk, BulkKind, Factor, Form, Native, Product, Type, Value};

use super::Emitter;
use super::writer::emit;

impl Emitter<'_> {
    pub(super) fn routine(&mut self, Bulk { kind, places, operands }: &Bulk) {
        let pointers: Vec<String> = (places.iter().enumerate())
            .map(|(number, place)| {
                let (start, size) = (self.place(place.resource, 1).pointer, kind.unit(number).bytes());
                format!(
                    "{start}.wrapping_add(usize::wrapping_mul({} as usize,{size})).cast()",
                    self.scalar_text(place.index)
                )
            })
            .collect();
        let operands: Vec<String> = operands.iter().map(|&operand| self.scalar_text(operand)).collect();
        match (kind, &pointers[..]) {
            (BulkKind::Native(Native::CopyBox { shape, stores }), [dense, tensor]) => {
                let axis = |(size, [origin, extent, stride]): (&u32, &[String; 3])| {
                    format!("Axis{{size:{size},origin:{origin},extent:{extent},stride:{stride}}},")
                };
                let axes: String = shape.sizes.iter().zip(operands.as_chunks().0).map(axis).collect();
                emit!(
                    self,
                    "copy_box::<{},{stores},{}>({dense},{tensor},[{axes}]);",
                    shape.ty.unsigned(),
                    shape.sizes.len()
                );
            }
            (&BulkKind::Native(Native::MultiplyArrays { product, bands }), [sum, left, right]) => {
                let Product { sum: tile, depth, .. } = product;
                let (rows, columns, is_transposed) =
                    (tile.rows, tile.columns, product.right == Factor::Columns);
                emit!(
                    self,
                    "multiply::<{}>(Banded{{start:{sum},step:{} as usize}},Banded{{start:{left},step:{} as usize}},{right},\
                     Sizes{{bands:{bands},band_rows:{rows},columns:{columns},depth:{depth},is_transposed:{is_transposed}}});",
                    self.blocking(product),
                    operands[0],
                    operands[1],
                );
            }
            _ => unreachable!("{kind:?} is not the CPU's"),
        }
    }

    fn scalar_text(&self, value: Value) -> String {
        self.shape_ref(value, 0).scalar().expect("a routine runs outside the stretches").text.to_string()
    }

    /// The vector and factor types, and the rows and vectors of the sums that are in registers at once: half of
    /// the form's registers, which leaves room for the factors.
    fn blocking(&self, product: Product) -> String {
        let (vector, rows, vectors) = match self.form {
            Form::Avx512 if product.sum.columns.is_multiple_of(64) => ("F32", 4, 4),
            Form::Avx512 if product.sum.columns.is_multiple_of(32) => ("F32", 8, 2),
            Form::Avx512 => ("F32", 16, 1),
            Form::Avx2 => ("F32", 4, 2),
            Form::Neon => ("F32", 4, 4),
            Form::Scalar => ("f32", 2, 16),
        };
        let factor = match product.factor {
            Type::F16 => "F16",
            Type::BF16 => "Bf16",
            _ => "i8",
        };
        format!("{vector},{factor},{rows},{vectors}")
    }
}
